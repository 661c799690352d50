# Writes the file NAME.txt in the folder `world`, which the tests give as TF_VAR_world.
variable "world" { type = string }
variable "name" { type = string }
variable "text" { type = string }
variable "layout" { default = {} }

# Not declared sensitive, though it is given a secret.
variable "token" { default = "no token" }

locals {
  loud = upper(var.token)
}

resource "local_file" "page" {
  filename = "${var.world}/${var.name}.txt"
  content  = var.text
}

resource "random_password" "admin" {
  length = 20
}

resource "terraform_data" "login" {
  input = "Bearer ${var.token}"
}

output "layout" { value = var.layout }
output "header" { value = terraform_data.login.output }
output "loud" { value = local.loud }
output "nothing" { value = null }

output "password" {
  value     = random_password.admin.result
  sensitive = true
}
