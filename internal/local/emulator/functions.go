package emulator

import (
	"net/http"
	"regexp"
)

// invocation matches Lambda's Invoke, with the function given by name or ARN,
// qualified or not.
var invocation = regexp.MustCompile(`^/2015-03-31/functions/(?:[^/]*:function:)?([^/:]+)(?::[^/]*)?/invocations$`)

// Mount sends Invoke calls for the named function to handler instead of to
// kumo's Lambda, until unmount is called.
func (e *Emulator) Mount(name string, handler http.Handler) (unmount func()) {
	e.functions.Store(name, handler)
	return func() { e.functions.Delete(name) }
}

// invoked returns the mounted function that a request invokes, or nil.
func (e *Emulator) invoked(r *http.Request) http.Handler {
	match := invocation.FindStringSubmatch(r.URL.Path)
	if match == nil || r.Method != http.MethodPost {
		return nil
	}
	mounted, _ := e.functions.Load(match[1])
	handler, _ := mounted.(http.Handler)
	return handler
}
