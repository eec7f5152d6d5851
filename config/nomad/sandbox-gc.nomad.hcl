# One collector on every Linux client. Install the package there first, and enable raw_exec.

variable "command" {
  type    = string
  default = "/usr/bin/sandbox-gc"
}

variable "data_dir" {
  description = "The client's data_dir, which holds alloc/."
  type        = string
  default     = "/opt/nomad/data"
}

variable "older_than" {
  description = "An allocation that the client no longer lists goes once nothing in it has changed for this long."
  type        = string
  default     = "3d"
}

variable "dry_run" {
  description = "Only log what would go, for a rollout."
  type        = bool
  default     = false
}

job "sandbox-gc" {
  type      = "system"
  node_pool = "all"

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "collector" {
    network {
      port "metrics" {
        static = 9747
      }
    }

    service {
      name     = "sandbox-gc"
      provider = "nomad"
      port     = "metrics"

      check {
        type     = "http"
        path     = "/healthz"
        interval = "10s"
        timeout  = "5s"
      }
    }

    restart {
      mode  = "delay"
      delay = "30s"
    }

    task "daemon" {
      # Every other driver isolates the task's mounts and processes, and the collector needs the host's.
      driver       = "raw_exec"
      kill_signal  = "SIGTERM"
      kill_timeout = "10s"

      config {
        command = var.command
        args    = ["daemon", "--config", "${NOMAD_SECRETS_DIR}/config.toml"]
      }

      # It tells root what to delete, so only root may write it.
      template {
        destination   = "secrets/config.toml"
        perms         = "0600"
        uid           = 0
        gid           = 0
        change_mode   = "signal"
        change_signal = "SIGHUP"
        data          = <<-END
          listen = "{{ env "NOMAD_ADDR_metrics" }}"
          dry-run = ${var.dry_run}

          [[root]]
          path = "${var.data_dir}"
          layout = "nomad"
          older-than = "${var.older_than}"
          high = "90%"
          low = "80%"
          min-age = "1h"
        END
      }

      resources {
        cpu    = 100
        memory = 512
      }
    }
  }
}
