variable "url" { type = string }
variable "description" { type = string }

provider "aws" {
  skip_metadata_api_check = true
  max_retries             = 1
  endpoints {
    athena        = var.url
    glue          = var.url
    iam           = var.url
    lakeformation = var.url
    sts           = var.url
  }
}
