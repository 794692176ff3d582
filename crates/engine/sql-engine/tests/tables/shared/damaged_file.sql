-- A file that is not in its table's format is named in the error.
@file db/many/damaged
PAR1 and nothing like it \xff PAR1

SELECT max(x) FROM many
----
! HIVE_BAD_DATA
~ ${lake}/db/many/damaged
