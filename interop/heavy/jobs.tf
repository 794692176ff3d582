resource "aws_s3_bucket" "scripts" {
  bucket        = "tofu-scripts"
  force_destroy = true
}

resource "aws_s3_object" "script" {
  bucket  = aws_s3_bucket.scripts.id
  key     = "hello.py"
  content = "print('${var.description}')"
}

locals {
  script = "s3://${aws_s3_object.script.bucket}/${aws_s3_object.script.key}"
  role   = "arn:aws:iam::000000000000:role/etl"
}

resource "aws_glue_job" "shell" {
  name        = "shell"
  role_arn    = local.role
  description = var.description
  command {
    name            = "pythonshell"
    python_version  = "3.9"
    script_location = local.script
  }
  tags = { of = var.description }
}

resource "aws_glue_job" "spark" {
  name                      = "spark"
  role_arn                  = local.role
  glue_version              = "5.0"
  worker_type               = "G.1X"
  number_of_workers         = var.description == "first" ? 2 : 3
  execution_class           = "FLEX"
  max_retries               = 1
  timeout                   = 30
  job_run_queuing_enabled   = true
  default_arguments         = { "--job-bookmark-option" = "job-bookmark-enable", "--enable-metrics" = "" }
  non_overridable_arguments = { "--of" = var.description }
  command { script_location = local.script }
  execution_property { max_concurrent_runs = 2 }
  notification_property { notify_delay_after = 5 }
}

resource "aws_glue_workflow" "daily" {
  name                   = "daily"
  description            = var.description
  max_concurrent_runs    = 2
  default_run_properties = { of = var.description }
}

resource "aws_glue_trigger" "start" {
  name          = "start"
  type          = "ON_DEMAND"
  workflow_name = aws_glue_workflow.daily.name
  enabled       = false
  actions { job_name = aws_glue_job.shell.name }
}

resource "aws_glue_trigger" "repair" {
  name          = "repair"
  type          = "CONDITIONAL"
  workflow_name = aws_glue_workflow.daily.name
  description   = var.description
  predicate {
    conditions {
      job_name = aws_glue_job.shell.name
      state    = "FAILED"
    }
  }
  actions {
    job_name  = aws_glue_job.spark.name
    arguments = { "--why" = var.description }
    timeout   = 10
  }
}

resource "aws_glue_trigger" "yearly" {
  name     = "yearly"
  type     = "SCHEDULED"
  schedule = var.description == "first" ? "cron(0 3 29 2 ? *)" : "cron(0 4 29 2 ? *)"
  enabled  = var.description == "first"
  actions { job_name = aws_glue_job.spark.name }
}
