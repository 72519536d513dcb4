// Command retry is the retry function of template.yaml.
package main

import "github.com/sluice/sluice/internal/app"

func main() { app.Main("retry") }
