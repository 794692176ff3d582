resource "aws_glue_registry" "streams" {
  registry_name = "tofu"
  description   = var.description
  tags          = { stage = var.description }
}

resource "aws_glue_schema" "orders" {
  schema_name   = "orders"
  registry_arn  = aws_glue_registry.streams.arn
  data_format   = "AVRO"
  compatibility = var.description == "first" ? "BACKWARD" : "FULL_ALL"
  description   = var.description
  tags          = { stage = var.description }
  schema_definition = jsonencode({
    type = "record"
    name = "Order"
    fields = [
      { name = "id", type = var.description == "breaking" ? "string" : "long" },
      { name = var.description, type = "string", default = "" },
    ]
  })
}

resource "aws_glue_catalog_database" "streams" {
  name = "tofu_streams"
}

resource "aws_glue_catalog_table" "orders" {
  name          = "orders"
  database_name = aws_glue_catalog_database.streams.name
  depends_on    = [aws_glue_schema.orders]

  storage_descriptor {
    schema_reference {
      schema_version_number = var.description == "first" ? 1 : 2
      schema_id {
        schema_arn = aws_glue_schema.orders.arn
      }
    }
  }
}
