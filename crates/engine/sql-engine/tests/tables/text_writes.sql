@let with format = 'TEXTFILE'

@include shared/round_trip.sql
