@let with table_type = 'ICEBERG', is_external = false

@include shared/round_trip.sql
