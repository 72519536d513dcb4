package report_test

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/report"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// batch arrived some hours before noon, is due in two, and took some minutes (0 if it is open).
func batch(status report.Status, hoursAgo, minutes int, items int64) report.Report {
	r := report.Report{Job: "payouts", Status: status, Items: report.Items{Total: items}}
	r.SLO.Arrived = noon.Add(-time.Duration(hoursAgo) * time.Hour)
	r.SLO.Deadline = r.SLO.Arrived.Add(2 * time.Hour)
	if minutes > 0 {
		r.SLO.Finished = new(r.SLO.Arrived.Add(time.Duration(minutes) * time.Minute))
	}
	return r
}

func TestOutcome(t *testing.T) {
	risky := batch(report.Running, 1, 0, 1)
	risky.SLO.AtRisk = true
	for name, c := range map[string]struct {
		r       report.Report
		want    report.Outcome
		outlook string
	}{
		"on the dot":       {batch(report.Succeeded, 9, 120, 1), report.Met, "Met: finished 0s early"},
		"late":             {batch(report.Succeeded, 9, 121, 1), report.Missed, "MISSED: finished 1m late"},
		"open and overdue": {batch(report.NeedsReview, 3, 0, 1), report.Missed, "MISSED: the deadline passed 1h ago"},
		"cancelled late":   {batch(report.Cancelled, 3, 150, 1), report.Missed, "MISSED: the deadline passed 1h ago"},
		"cancelled early":  {batch(report.Cancelled, 3, 5, 1), report.Withdrawn, ""},
		"rejected":         {batch(report.Rejected, 3, 0, 0), report.Withdrawn, ""},
		"paused":           {batch(report.Paused, 1, 0, 1), report.Stopped, "1h left, and nothing moves until someone acts"},
		"at risk":          {risky, report.AtRisk, "AT RISK: 1h left"},
		"no deadline yet":  {report.Report{Status: report.Planning}, report.OnTrack, ""},
	} {
		if got, outlook := c.r.Outcome(noon), c.r.Outlook(noon); got != c.want || outlook != c.outlook {
			t.Errorf("%s: %s, %q; want %s, %q", name, got, outlook, c.want, c.outlook)
		}
	}
}

func TestOpenBatchPastItsDeadlineIsAMiss(t *testing.T) {
	reports := []report.Report{
		batch(report.Succeeded, 20, 10, 999),
		batch(report.CompletedWithDiscards, 5, 30, 1000),
		batch(report.Succeeded, 5, 150, 2_000_000),
		batch(report.Paused, 3, 0, 10),
		batch(report.Running, 1, 0, 10),
		batch(report.Rejected, 4, 0, 0),
	}
	reports[0].Cohort = "march"

	c := report.Cohorts(reports, report.ByJob, noon)[0]
	if c.Batches != 6 || c.Met != 2 || c.Missed != 2 || c.Open != 1 || c.Withdrawn != 1 || *c.Attainment != 0.5 {
		t.Errorf("got %+v", c)
	}
	if want := (report.Quantiles{Count: 3, P50: 1800, P90: 9000, P99: 9000, Max: 9000}); c.Completion != want {
		t.Errorf("completion is %+v, want %+v", c.Completion, want)
	}
	for by, want := range map[report.Grouping]string{
		report.ByDay:    "2026-03-01;2026-03-02;",
		report.BySize:   "under 1k;1k to 10k;1M to 10M;unknown;",
		report.ByCohort: "march;",
	} {
		var got string
		for _, c := range report.Cohorts(reports, by, noon) {
			got += c.Name + ";"
		}
		if got != want {
			t.Errorf("by %s: %s, want %s", by, got, want)
		}
	}
}
