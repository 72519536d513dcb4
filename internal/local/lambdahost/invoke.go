package lambdahost

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"time"
)

const (
	// asyncConcurrency keeps a burst of events from becoming as many processes.
	asyncConcurrency = 8
	// asyncBackoff stands for the minute that Lambda waits before its first
	// retry. It waits twice that before the second.
	asyncBackoff = time.Second
)

// ServeHTTP answers Lambda's Invoke.
func (f *Function) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxPayload))
	if err != nil {
		refuse(w, http.StatusRequestEntityTooLarge, "RequestTooLargeException", err.Error())
		return
	}
	if len(payload) == 0 {
		payload = []byte("{}")
	}
	if !json.Valid(payload) {
		refuse(w, http.StatusBadRequest, "InvalidRequestContentException", "Could not parse request body into json")
		return
	}

	switch r.Header.Get("X-Amz-Invocation-Type") {
	case "DryRun":
		w.WriteHeader(http.StatusNoContent)
	case "Event":
		if !f.host.Go(func(life context.Context) { f.invokeAsync(life, payload) }) {
			refuse(w, http.StatusInternalServerError, "ServiceException", errClosed.Error())
			return
		}
		w.WriteHeader(http.StatusAccepted)
	default:
		result, err := f.Invoke(r.Context(), payload)
		if err != nil {
			refuse(w, http.StatusInternalServerError, "ServiceException", err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Amz-Executed-Version", "$LATEST")
		if result.Failed {
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
		}
		_, _ = w.Write(result.Payload) // the caller has gone
	}
}

func (f *Function) invokeAsync(life context.Context, payload []byte) {
	var result Result
	for retry := range f.Retries + 1 {
		select {
		case <-time.After(time.Duration(retry) * asyncBackoff):
		case <-life.Done():
			return
		}
		f.asyncSlots <- struct{}{}
		result = f.invoke(life, payload)
		<-f.asyncSlots
		if !result.Failed {
			return
		}
	}
	if f.OnFailure == nil {
		return
	}
	record, err := json.Marshal(map[string]any{
		"version":   "1.0",
		"timestamp": time.Now().UTC(),
		"requestContext": map[string]any{
			"functionArn": f.ARN, "condition": "RetriesExhausted", "approximateInvokeCount": f.Retries + 1,
		},
		"requestPayload":  json.RawMessage(payload),
		"responsePayload": json.RawMessage(result.Payload),
	})
	if err == nil {
		err = f.OnFailure(life, record)
	}
	f.host.Warn("a failed event could not be kept", err)
}

func refuse(w http.ResponseWriter, status int, errorType, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Amzn-Errortype", errorType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]string{"message": message})
}
