package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// sink accepts a record unless its note says refuse, drop (the reply is lost)
// or hold (until released).
type sink struct {
	holding, released chan struct{}
	hold, release     sync.Once

	mu       sync.Mutex
	mended   bool
	accepted []string
}

func addSink(env *testscript.Env) error {
	s := &sink{holding: make(chan struct{}), released: make(chan struct{})}
	server := httptest.NewServer(s)
	env.Defer(server.Close)
	env.Defer(func() { s.release.Do(func() { close(s.released) }) })
	env.Values["sink"] = s
	env.Setenv("SINK", server.URL)
	jobs, err := filepath.Glob(filepath.Join(env.WorkDir, "*.yaml"))
	for _, name := range jobs {
		data, readErr := os.ReadFile(name)
		err = errors.Join(err, readErr, os.WriteFile(name, bytes.ReplaceAll(data, []byte("$SINK"), []byte(server.URL)), 0o600))
	}
	return err
}

func (s *sink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var record struct{ ID, Note string }
	if err := json.NewDecoder(r.Body).Decode(&record); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if record.Note == "hold" {
		s.hold.Do(func() { close(s.holding) })
		<-s.released
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case record.Note == "refuse" && !s.mended:
		http.Error(w, "no \x1b[31m\u202e<b>", http.StatusUnprocessableEntity)
	case record.Note == "drop":
		panic(http.ErrAbortHandler)
	default:
		s.accepted = append(s.accepted, record.ID)
	}
}

// sinkCommand is one of:
//
//	sink has IDS...   the sink has accepted exactly these, once each
//	sink mend         stop refusing
//	sink holding      wait until a call is being held
//	sink release      let held calls through
func sinkCommand(ts *testscript.TestScript, _ bool, args []string) {
	s, _ := ts.Value("sink").(*sink)
	switch args[0] {
	case "holding":
		select {
		case <-s.holding:
		case <-time.After(2 * time.Minute):
			ts.Fatalf("no call came")
		}
	case "release":
		s.release.Do(func() { close(s.released) })
	case "mend":
		s.mu.Lock()
		defer s.mu.Unlock()
		s.mended = true
	case "has":
		s.mu.Lock()
		defer s.mu.Unlock()
		if got := slices.Sorted(slices.Values(s.accepted)); !slices.Equal(got, args[1:]) {
			ts.Fatalf("the sink has %s", strings.Join(got, " "))
		}
	default:
		ts.Fatalf("unknown: sink %s", args[0])
	}
}
