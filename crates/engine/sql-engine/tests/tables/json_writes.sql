@let with format = 'JSON'

@include shared/round_trip.sql
