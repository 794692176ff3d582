locals {
  columns = var.description == "first" ? "id" : "id, who"
}

resource "aws_glue_catalog_table" "validated" {
  name          = "validated"
  database_name = "db"
  table_type    = "VIRTUAL_VIEW"

  view_definition {
    definer      = "arn:aws:iam::000000000000:role/definer"
    is_protected = true
    representations {
      dialect               = "ATHENA"
      dialect_version       = "3"
      view_original_text    = "SELECT ${local.columns} FROM db.people WHERE zone = 'open'"
      validation_connection = "checker"
    }
  }
}

resource "aws_glue_catalog_table" "both" {
  name          = "both"
  database_name = "db"
  table_type    = "VIRTUAL_VIEW"
  description   = var.description

  storage_descriptor {
    columns {
      name = var.description
      type = "string"
    }
  }
  # The provider never reads these back.
  lifecycle {
    ignore_changes = [view_definition[0].sub_objects]
  }
  view_definition {
    definer      = "arn:aws:iam::000000000000:role/definer"
    is_protected = true
    sub_objects  = ["arn:aws:glue:us-east-1:000000000000:table/db/people"]
    representations {
      dialect            = "SPARK"
      dialect_version    = "1.0"
      view_original_text = "SELECT who AS `${var.description}` FROM db.people"
      view_expanded_text = "SELECT who AS `${var.description}` FROM db.people"
    }
    representations {
      dialect               = "ATHENA"
      dialect_version       = "3"
      view_original_text    = "SELECT who AS \"${var.description}\" FROM db.people"
      validation_connection = "checker"
    }
  }
}
