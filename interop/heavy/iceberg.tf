variable "lake" { type = string }

resource "aws_glue_catalog_database" "lake" {
  name = "tofu_lake"
}

resource "aws_glue_catalog_table" "by_columns" {
  name          = "by_columns"
  database_name = aws_glue_catalog_database.lake.name
  table_type    = "EXTERNAL_TABLE"

  open_table_format_input {
    iceberg_input {
      metadata_operation = "CREATE"
      version            = "2"
    }
  }
  storage_descriptor {
    location = "${var.lake}/by_columns"
    columns {
      name = "id"
      type = "bigint"
    }
  }
}

resource "aws_glue_catalog_table" "by_schema" {
  name          = "by_schema"
  database_name = aws_glue_catalog_database.lake.name

  open_table_format_input {
    iceberg_input {
      metadata_operation = "CREATE"
      iceberg_table_input {
        location = "${var.lake}/by_schema"
        schema {
          fields {
            id       = 1
            name     = "id"
            required = false
            type     = jsonencode("long")
          }
          fields {
            id       = 2
            name     = var.description
            required = false
            type     = jsonencode("string")
          }
        }
        partition_spec {
          fields {
            name      = "id_bucket"
            source_id = 1
            transform = "bucket[2]"
          }
        }
      }
    }
  }
}
