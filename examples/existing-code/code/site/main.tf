# An ordinary OpenTofu module. It knows nothing of Wirebay.

terraform {
  required_providers {
    local  = { source = "hashicorp/local" }
    random = { source = "hashicorp/random" }
  }
}

variable "folder" {
  type        = string
  description = "Where the settings go."
}

variable "title" {
  type = string
}

variable "account_id" {
  type = string
}

variable "database_url" {
  type      = string
  sensitive = true
}

resource "random_pet" "name" {}

resource "local_file" "settings" {
  filename = "${var.folder}/site.json"
  content  = jsonencode({ name = random_pet.name.id, title = var.title, account = var.account_id })
}

resource "terraform_data" "environment" {
  input = "DATABASE_URL=${var.database_url}"
}

output "name" {
  value = random_pet.name.id
}

output "environment" {
  value     = terraform_data.environment.output
  sensitive = true
}
