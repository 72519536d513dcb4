// Package notify owns the status events that Sluice puts on EventBridge.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge"
	"github.com/aws/aws-sdk-go-v2/service/eventbridge/types"

	"github.com/sluice/sluice/internal/report"
)

// What rules match on.
const (
	Source     = "sluice"
	DetailType = "Sluice Batch Status"
)

// Event is an event's detail. It holds no amounts, currencies or other text from the input.
type Event struct {
	Format int    `json:"format"`
	Stack  string `json:"stack"`
	// Event is the new status, or "at_risk".
	Event string `json:"event"`
	// Sequence orders one batch's events, which may arrive late or twice.
	Sequence        int           `json:"sequence"`
	Batch           string        `json:"batch"`
	Job             string        `json:"job"`
	Source          string        `json:"source"`
	Cohort          string        `json:"cohort,omitempty"`
	Status          report.Status `json:"status"`
	Cause           report.Cause  `json:"cause,omitempty"`
	Items           report.Items  `json:"items"`
	Deadline        *time.Time    `json:"deadline"`
	ProjectedFinish *time.Time    `json:"projected_finish"`
	// Report is the S3 URL of the full report; absent for a rejection.
	Report string `json:"report,omitempty"`
}

// Of returns the event that announces a report.
func Of(r report.Report, sequence int) Event {
	e := Event{Format: 1, Event: string(r.Status), Sequence: sequence, Batch: r.Batch, Job: r.Job, Source: r.Source, Cohort: r.Cohort,
		Status: r.Status, Cause: r.Cause, Items: r.Items, ProjectedFinish: r.SLO.ProjectedFinish}
	if r.Status.Active() {
		e.Event = "at_risk"
	}
	if r.Status != report.Rejected {
		e.Deadline = &r.SLO.Deadline
	}
	return e
}

// Bus is an event bus.
type Bus struct {
	client *eventbridge.Client
	name   *string
}

// New returns the bus of that name.
func New(cfg aws.Config, name string) *Bus {
	return &Bus{client: eventbridge.NewFromConfig(cfg), name: &name}
}

// Put emits an event.
func (b *Bus) Put(ctx context.Context, e Event) error {
	detail, err := json.Marshal(e)
	if err != nil {
		return err
	}
	out, err := b.client.PutEvents(ctx, &eventbridge.PutEventsInput{Entries: []types.PutEventsRequestEntry{{
		EventBusName: b.name, Source: aws.String(Source), DetailType: aws.String(DetailType), Detail: aws.String(string(detail))}}})
	if err != nil {
		return fmt.Errorf("emit an event: %w", err)
	}
	if out.FailedEntryCount > 0 {
		return fmt.Errorf("emit an event: %s", aws.ToString(out.Entries[0].ErrorCode))
	}
	return nil
}
