// Command start is the start function of template.yaml.
package main

import "github.com/sluice/sluice/internal/app"

func main() { app.Main("start") }
