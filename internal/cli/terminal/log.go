package terminal

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
)

// Log returns a writer for the functions' output, one whole line to a Write.
// Unless verbose, it drops metrics and anything below a warning. A line that is
// not JSON, such as a crash's, always shows.
func (c *Console) Log(verbose bool) io.Writer { return logWriter{c, verbose} }

type logWriter struct {
	console *Console
	verbose bool
}

func (w logWriter) Write(line []byte) (int, error) {
	var entry struct {
		Level slog.Level `json:"level"` // INFO where there is none, as on a metric line
	}
	if w.verbose || json.Unmarshal(line, &entry) != nil || entry.Level >= slog.LevelWarn {
		w.console.Sayf("%s", bytes.ReplaceAll(bytes.TrimRight(line, "\r\n"), []byte("\t"), []byte("    ")))
	}
	return len(line), nil
}
