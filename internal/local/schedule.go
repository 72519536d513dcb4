package local

import (
	"context"
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/sluice/sluice/internal/local/emulator"
)

const scheduleResolution = 250 * time.Millisecond

// lastTicks holds when each scheduled rule last fired, or was first seen. Rules
// belong to the emulator and not to a stack, so every stack's timer consults
// this and each tick is sent once.
var lastTicks = struct {
	sync.Mutex
	at map[string]time.Time
}{at: map[string]time.Time{}}

// runSchedules fires scheduled rules, the template's and the user's alike.
func (s *Stack) runSchedules(ctx context.Context) {
	client := eventbridge.NewFromConfig(s.direct())
	ticker := time.NewTicker(scheduleResolution)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			s.host.Warn("a schedule could not be fired", fireDue(ctx, client, now))
		case <-ctx.Done():
			return
		}
	}
}

func fireDue(ctx context.Context, client *eventbridge.Client, now time.Time) error {
	// kumo does not page, and by default lists ten rules at random.
	listed, err := client.ListRules(ctx, &eventbridge.ListRulesInput{Limit: aws.Int32(math.MaxInt32)})
	if err != nil {
		return err
	}
	for _, rule := range listed.Rules {
		period, err := emulator.Period(aws.ToString(rule.ScheduleExpression))
		if err != nil || !due(*rule.Name, period, now) {
			continue
		}
		detail, err := json.Marshal(map[string]string{"rule": *rule.Name})
		if err != nil {
			return err
		}
		if _, err := client.PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
			Source: aws.String(emulator.TickSource), DetailType: aws.String("Scheduled Event"), Detail: aws.String(string(detail)),
		}}}); err != nil {
			return err
		}
	}
	return nil
}

// due reports whether a rule should fire now. Ticks missed while the machine
// slept are not made up.
func due(rule string, period time.Duration, now time.Time) bool {
	lastTicks.Lock()
	defer lastTicks.Unlock()
	last, seen := lastTicks.at[rule]
	if !seen {
		lastTicks.at[rule] = now
		return false
	}
	passed := now.Sub(last).Truncate(period)
	lastTicks.at[rule] = last.Add(passed)
	return passed > 0
}
