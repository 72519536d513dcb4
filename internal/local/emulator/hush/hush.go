// Package hush hides the process's surroundings from kumo while kumo
// initialises.
//
// kumo builds its services in init functions. They read KUMO_* and
// AWS_DEFAULT_REGION, which would move or persist the embedded stack, and keep
// os.Stdout for their logs, which would corrupt `--json` output. Go initialises
// the ready package whose import path sorts first, so this one, which needs
// nothing that kumo does not, runs before any of kumo's. Keep its imports so.
package hush

import (
	"os"
	"strings"
)

var (
	stdout = os.Stdout
	hidden = map[string]string{}
)

func init() {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "KUMO_") || name == "AWS_DEFAULT_REGION" {
			hidden[name] = value
			_ = os.Unsetenv(name) // fails only for a name that Environ cannot return
		}
	}
	os.Stdout = nil // a write to a nil *os.File returns an error and does nothing
}

// Restore gives the process its surroundings back. The package that imports
// kumo must call it from an init function.
func Restore() {
	os.Stdout = stdout
	for name, value := range hidden {
		_ = os.Setenv(name, value) // as above
	}
}
