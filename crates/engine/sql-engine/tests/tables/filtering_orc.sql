@let with format = 'ORC', partitioned_by = ARRAY['region']

@include shared/filtering.sql
