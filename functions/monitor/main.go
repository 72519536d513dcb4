// Command monitor is the monitor function of template.yaml.
package main

import "github.com/sluice/sluice/internal/app"

func main() { app.Main("monitor") }
