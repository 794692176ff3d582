variable "url" { type = string }
variable "description" { type = string }

provider "aws" {
  skip_metadata_api_check = true
  max_retries             = 1
  s3_use_path_style       = true
  # S3 Control puts the account's id in front of the host, and no resolver knows that name.
  http_proxy  = var.url
  https_proxy = ""
  endpoints {
    athena        = var.url
    glue          = var.url
    iam           = var.url
    lakeformation = var.url
    s3            = var.url
    s3control     = var.url
    sts           = var.url
  }
}
