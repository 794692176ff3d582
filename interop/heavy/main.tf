resource "aws_glue_catalog_database" "sales" {
  name        = "tofu_sales"
  description = var.description
  tags        = { team = var.description }
}

resource "aws_glue_catalog_table" "orders" {
  name          = "orders"
  database_name = aws_glue_catalog_database.sales.name
  description   = var.description
  table_type    = "EXTERNAL_TABLE"
  parameters    = { classification = "parquet" }

  partition_keys {
    name = "day"
    type = "date"
  }
  partition_keys {
    name = "region"
    type = "string"
  }
  partition_index {
    index_name = "by_region"
    keys       = ["region", "day"]
  }
  storage_descriptor {
    location      = "s3://lake/orders"
    input_format  = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetInputFormat"
    output_format = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat"
    ser_de_info {
      serialization_library = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe"
    }
    columns {
      name    = "id"
      type    = "bigint"
      comment = "The order"
    }
  }
}

resource "aws_glue_partition" "first" {
  database_name    = aws_glue_catalog_database.sales.name
  table_name       = aws_glue_catalog_table.orders.name
  partition_values = ["2024-01-01", "eu"]
}

resource "aws_glue_user_defined_function" "mask" {
  name          = "mask"
  catalog_id    = aws_glue_catalog_database.sales.catalog_id
  database_name = aws_glue_catalog_database.sales.name
  class_name    = "com.example.Mask"
  owner_name    = "etl"
  owner_type    = "ROLE"
}

resource "aws_glue_connection" "warehouse" {
  name        = "tofu_warehouse"
  description = var.description
  tags        = { team = "data" }
  connection_properties = {
    JDBC_CONNECTION_URL = "jdbc:postgresql://127.0.0.1/warehouse"
    USERNAME            = "etl"
    PASSWORD            = "only-for-tests"
  }
}

resource "aws_iam_role" "crawler" {
  name = "tofu_crawler"
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "glue.amazonaws.com" } }]
  })
}

resource "aws_glue_classifier" "pipes" {
  name = "tofu_pipes"
  csv_classifier {
    delimiter       = "|"
    contains_header = "ABSENT"
    header          = ["id", var.description]
  }
}

resource "aws_glue_crawler" "sales" {
  name          = "tofu_sales"
  description   = var.description
  role          = aws_iam_role.crawler.arn
  database_name = aws_glue_catalog_database.sales.name
  classifiers   = [aws_glue_classifier.pipes.name]
  schedule      = var.description == "first" ? "cron(0 3 1 1 ? 2199)" : null
  configuration = jsonencode({ Version = 1, Grouping = { TableLevelConfiguration = 2 } })
  tags          = { team = var.description }

  s3_target {
    path       = "s3://lake/orders"
    exclusions = ["**.tmp"]
  }
  jdbc_target {
    connection_name = "tofu_warehouse"
    path            = "warehouse/%"
  }
  schema_change_policy {
    delete_behavior = "LOG"
  }
}

resource "aws_athena_workgroup" "reports" {
  name          = "tofu_reports"
  description   = var.description
  force_destroy = true
  tags          = { team = var.description }

  configuration {
    bytes_scanned_cutoff_per_query = var.description == "first" ? 10485760 : null
    result_configuration {
      output_location = "s3://lake/results/${var.description}/"
    }
  }
}

resource "aws_athena_named_query" "orders" {
  name      = "orders"
  workgroup = aws_athena_workgroup.reports.id
  database  = aws_glue_catalog_database.sales.name
  query     = "SELECT count(*) FROM orders"
}

resource "aws_athena_prepared_statement" "order" {
  name            = "one_order"
  description     = var.description
  workgroup       = aws_athena_workgroup.reports.id
  query_statement = "SELECT * FROM orders AS ${var.description}_one WHERE id = ?"
}

resource "aws_athena_data_catalog" "producer" {
  name        = "tofu_producer"
  description = var.description
  type        = "GLUE"
  parameters  = { "catalog-id" = "222222222222" }
}
