# Makes three objects, then holds a fourth while the file `hold` is in the folder `world`.
variable "world" { type = string }

# It can be imported by its id.
resource "random_uuid" "kept" {}

# Its import wants more than its id.
resource "random_integer" "odd" {
  min = 1
  max = 1000000
}

# Its id is `none`.
resource "random_password" "nameless" {
  length = 4
}

resource "terraform_data" "held" {
  depends_on = [random_uuid.kept, random_integer.odd, random_password.nameless]

  provisioner "local-exec" {
    working_dir = var.world
    command     = "echo $$ > pid; mv pid holding; while [ -e hold ]; do sleep 0.05; done"
  }
}
