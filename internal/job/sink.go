package job

import "time"

// Sink says what receives the items.
type Sink struct {
	// IdempotencyWindow is how long the sink remembers a key.
	IdempotencyWindow Duration  `json:"idempotency_window"`
	KeepReplies       bool      `json:"keep_replies,omitempty"`
	HTTP              *HTTPSink `json:"http,omitempty"`
}

// HTTPSink is an HTTP API.
type HTTPSink struct {
	URL     string   `json:"url"`
	Timeout Duration `json:"timeout"`
}

// Timeout is the longest that one call can take.
func (s Sink) Timeout() time.Duration { return s.HTTP.Timeout.D() }

// ItemsPerCall is the most items that one call carries.
func (Sink) ItemsPerCall() int { return 1 }
