package emulator

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

// corrections rewrite the calls that kumo would accept and then act on wrongly.
var corrections = map[string]func(call map[string]any) error{
	"AWSEvents.PutRule":    matchOnlyTicks,
	"AWSEvents.PutTargets": restateInputs,
}

// matchOnlyTicks gives a scheduled rule a pattern that matches only its own
// ticks. kumo has no timer, and a rule without a pattern matches every event.
func matchOnlyTicks(call map[string]any) error {
	schedule, _ := call["ScheduleExpression"].(string)
	if schedule == "" {
		return nil
	}
	if _, err := Period(schedule); err != nil {
		return err
	}
	pattern, err := json.Marshal(map[string]any{
		"source": []string{TickSource},
		"detail": map[string]any{"rule": []any{call["Name"]}},
	})
	call["EventPattern"] = string(pattern)
	return err
}

// restateInputs puts what kumo ignores in terms that it knows: a target's Input
// as a transformer with nothing to fill in, and the variable for the whole event as a path.
func restateInputs(call map[string]any) error {
	targets, _ := call["Targets"].([]any)
	for _, entry := range targets {
		target, _ := entry.(map[string]any)
		if target["Input"] != nil {
			target["InputTransformer"] = map[string]any{"InputTemplate": target["Input"]}
		} else if transformer, ok := target["InputTransformer"].(map[string]any); ok {
			given, _ := transformer["InputPathsMap"].(map[string]any)
			paths := map[string]any{"aws.events.event.json": "$"}
			maps.Copy(paths, given)
			transformer["InputPathsMap"] = paths
		}
	}
	return nil
}

// TickSource is the source of the event that fires a scheduled rule. Its
// detail is {"rule": name}.
const TickSource = "aws.events"

var (
	rate  = regexp.MustCompile(`^rate\(([1-9][0-9]{0,4}) (second|minute|hour|day)s?\)$`)
	units = map[string]time.Duration{"second": time.Second, "minute": time.Minute, "hour": time.Hour, "day": 24 * time.Hour}
)

// Period returns the time between the ticks of a rate expression. Unlike
// EventBridge it takes seconds too.
func Period(schedule string) (time.Duration, error) {
	match := rate.FindStringSubmatch(schedule)
	if match == nil {
		return 0, fmt.Errorf("the embedded stack cannot run the schedule %q: give a rate, such as rate(5 minutes)", schedule)
	}
	count, err := strconv.Atoi(match[1])
	return time.Duration(count) * units[match[2]], err
}

func rewrite(r *http.Request, correct func(map[string]any) error) error {
	var call map[string]any
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		return err
	}
	if err := correct(call); err != nil {
		return err
	}
	body, err := json.Marshal(call)
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}

func refuse(w http.ResponseWriter, cause error) {
	w.Header().Set("Content-Type", "application/x-amz-json-1.1")
	w.WriteHeader(http.StatusBadRequest)
	_ = json.NewEncoder(w).Encode(map[string]string{"__type": "ValidationException", "message": cause.Error()})
}
