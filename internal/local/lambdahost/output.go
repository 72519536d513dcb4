package lambdahost

import (
	"bytes"
	"io"
	"sync"
)

// lockedWriter lets many processes share a writer. It reports no error, since
// a log that cannot be written must not stop a function.
type lockedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, _ = w.to.Write(p)
	return len(p), nil
}

// lineWriter passes one stream on, one whole line to a Write.
type lineWriter struct {
	to      io.Writer
	partial []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		w.partial = append(w.partial, piece...)
		if piece[len(piece)-1] == '\n' {
			_, _ = w.to.Write(w.partial)
			w.partial = w.partial[:0]
		}
	}
	return len(p), nil
}

// flush ends the line that a dead process left unfinished.
func (w *lineWriter) flush() {
	if len(w.partial) > 0 {
		_, _ = w.Write([]byte("\n"))
	}
}
