package wire

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func post(ctx context.Context, t *testing.T, c *Client, url string) Reply {
	req, err := http.NewRequest(http.MethodPost, url, nil)
	if err != nil {
		t.Error(err)
	}
	return c.Exchange(ctx, req, []byte("body"), 100)
}

func trusting(server *httptest.Server) *tls.Config {
	return server.Client().Transport.(*http.Transport).TLSClientConfig
}

func TestAnIdleConnectionThatDiedCostsNothing(t *testing.T) {
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		var calls atomic.Int64
		server := start(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if body, _ := io.ReadAll(r.Body); string(body) == "body" {
				calls.Add(1)
			}
		}))
		t.Cleanup(server.Close)
		c := NewClient(trusting(server))
		c.transport.IdleConnTimeout = 0
		// This is what net/http does on seeing the server's close, at the worst moment.
		died := false
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
			if info.Reused {
				died, _ = true, info.Conn.Close()
			}
		}})
		sent := int64(0)
		for ; !died && sent < 100; sent++ {
			if r := post(ctx, t, c, server.URL); r.Status != http.StatusOK {
				t.Fatalf("got %+v", r)
			}
		}
		if !died || calls.Load() != sent {
			t.Errorf("connection died: %v; calls: %d", died, calls.Load())
		}
	}
}

func TestHundredsOfConnectionsAreKept(t *testing.T) {
	const inFlight = 200
	var arrived sync.WaitGroup
	var dials atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		arrived.Done()
		arrived.Wait()
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dials.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	c := NewClient(nil)
	c.transport.IdleConnTimeout = 0
	arrived.Add(inFlight)
	var refused atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{PutIdleConn: func(err error) {
		if err != nil {
			refused.Add(1)
		}
	}})
	var callers sync.WaitGroup
	for range inFlight {
		callers.Go(func() { post(ctx, t, c, server.URL) })
	}
	callers.Wait()
	if dials.Load() != inFlight || refused.Load() != 0 {
		t.Errorf("%d of %d connections found no room in the pool", refused.Load(), dials.Load())
	}
}

func TestAnUntrustedServerIsSentNothing(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a call was made") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	o := Failure(t.Context(), post(t.Context(), t, NewClient(nil), server.URL))
	if !o.Unreachable || o.MayHaveApplied || !strings.Contains(o.Detail, "certificate") {
		t.Errorf("got %+v", o)
	}
}
