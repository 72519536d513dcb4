package httpsink

import (
	"io"
	"net/http"
	"testing"

	"github.com/sluice/sluice/internal/record"
	"github.com/sluice/sluice/internal/retry"
	"github.com/sluice/sluice/internal/sink/sinktest"
)

// open makes a sink from its URL and the other fields of sink.http, in flow style.
func open(tb testing.TB, url, fields string) *Sink {
	tb.Helper()
	j := sinktest.Job(tb, "sink: {keep_replies: true, http: {url: '"+url+"', timeout: 1m, "+fields+"}}")
	s, err := New(j, nil, nil)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func send(t *testing.T, s *Sink, records ...*record.Record) []retry.Outcome {
	t.Helper()
	if records == nil {
		records = append(records, sinktest.Row("id", "1"))
	}
	return s.Send(t.Context(), sinktest.Call(t, s, records...))
}

type seen struct {
	*http.Request
	body string
}

// recorder accepts every request and passes it on.
func recorder(t *testing.T) (string, <-chan seen) {
	t.Helper()
	requests := make(chan seen, 16)
	return sinktest.Serve(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- seen{r, string(body)}
	}), requests
}

func TestDefaultRequest(t *testing.T) {
	url, requests := recorder(t)
	sinktest.Expect(t, send(t, open(t, url+"/payouts", ""), sinktest.Row("Name", "Zoë", "Amount", "1,250.00")), "success")
	r := <-requests
	if r.Method != http.MethodPost || r.RequestURI != "/payouts" || r.body != `{"Name":"Zoë","Amount":"1,250.00"}` {
		t.Errorf("got %s %s %s", r.Method, r.RequestURI, r.body)
	}
	for name, want := range map[string]string{
		"Idempotency-Key": sinktest.Key(0), "Sluice-Batch": "b1", "Sluice-Attempt": "2", "Sluice-Fence": "7", "Content-Type": "application/json",
	} {
		if got := r.Header.Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}
