// Package emulator runs the process's one copy of kumo, with the corrections
// that make it behave like AWS where Sluice depends on that. kumo keeps its
// state in package variables, so a process is one account: all its stacks share
// the emulator, and are told apart by their names.
package emulator

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	_ "unsafe" // for go:linkname

	_ "github.com/sivchari/kumo" // for kumoHandler

	"github.com/sluice/sluice/internal/local/emulator/hush"
)

// Where kumo says that everything is.
const (
	Region  = "us-east-1"
	Account = "000000000000"
)

// selfAddress is where one kumo service calls another, whatever kumo listens on.
const selfAddress = "localhost:4566"

func init() { hush.Restore() }

// kumoHandler is what kumo's only public constructor would serve on a port with
// no guard. If a release of kumo drops it, the program fails to link.
//
//go:linkname kumoHandler github.com/sivchari/kumo.handler
func kumoHandler() http.Handler

// Emulator serves the AWS APIs.
type Emulator struct {
	kumo      http.Handler
	functions sync.Map // function name -> http.Handler
}

// Shared returns the process's emulator. From its first call on, requests to
// localhost:4566 through http.DefaultTransport go to the emulator.
var Shared = sync.OnceValues(func() (*Emulator, error) {
	e := &Emulator{kumo: kumoHandler()}
	transport, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return nil, errors.New("http.DefaultTransport has been replaced, so kumo's calls to itself cannot be redirected")
	}
	transport.RegisterProtocol("http", selfCalls{e})
	return e, nil
})

// ServeHTTP answers a call to any of the emulated services.
func (e *Emulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if function := e.invoked(r); function != nil {
		function.ServeHTTP(w, r)
		return
	}
	if correct, ok := corrections[r.Header.Get("X-Amz-Target")]; ok {
		if err := rewrite(r, correct); err != nil {
			refuse(w, err)
			return
		}
	}
	// kumo reads an upload under the one lock of all S3, so a client that stalled would stop every other.
	if r.Method == http.MethodPut {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			refuse(w, err)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	// kumo's HeadObject neither reports nor honours a version, so an input could
	// not be pinned. Its GetObject does both, and the server drops the body.
	if r.Method == http.MethodHead && strings.Contains(strings.Trim(r.URL.Path, "/"), "/") {
		r = r.Clone(r.Context())
		r.Method = http.MethodGet
	}
	e.kumo.ServeHTTP(w, r)
}

// Do answers a request without a network. It makes the emulator an SDK's HTTP client.
func (e *Emulator) Do(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	if r.Body == nil {
		r.Body = http.NoBody
	}
	defer func() { _ = r.Body.Close() }()
	recorder := httptest.NewRecorder()
	e.ServeHTTP(recorder, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}

// selfCalls carries the requests that kumo makes of itself.
type selfCalls struct{ emulator *Emulator }

func (s selfCalls) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host != selfAddress {
		return nil, http.ErrSkipAltProtocol
	}
	response, err := s.emulator.Do(r)
	// kumo's Step Functions takes every 200 from Lambda for success.
	if err == nil && response.Header.Get("X-Amz-Function-Error") != "" {
		response.StatusCode = http.StatusInternalServerError
	}
	return response, err
}
