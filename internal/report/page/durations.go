package page

import (
	"math"
	"slices"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/report/human"
)

const (
	durationBars = 48
	shortestCall = 1e-5 // seconds; a logarithmic axis has no zero
)

// durationChart is a histogram over whole powers of ten, where a slow tail shows.
func durationChart(d report.Detail) *chart {
	if len(d.Histogram) == 0 {
		return nil
	}
	power := func(seconds float64) float64 { return math.Log10(max(seconds, shortestCall)) }
	low, high := math.Floor(power(d.Histogram[0].Seconds)), math.Floor(power(d.Histogram[len(d.Histogram)-1].Seconds))+1
	at := func(seconds float64) float64 { return (power(seconds) - low) / (high - low) }

	var counts [durationBars]int64
	for _, bin := range d.Histogram {
		counts[min(int(at(bin.Seconds)*durationBars), durationBars-1)] += bin.Count
	}
	most := max(slices.Max(counts[:]), 1)

	c := newChart("Number of calls by duration", half, 170)
	c.Caption = "Calls by duration, on a logarithmic scale."
	for p := low; p <= high; p++ {
		c.xTick((p-low)/(high-low), human.Seconds(math.Pow(10, p)))
	}
	c.yTick(0, "0")
	c.yTick(1, human.Count(most))
	bars, width := c.path("bar"), (c.x(1)-c.x(0))/durationBars
	for i, n := range counts {
		if n > 0 {
			height := max(c.y(0)-c.y(float64(n)/float64(most)), 1.5) // one slow call in a million still shows
			bars.box(c.x(float64(i)/durationBars), c.y(0)-height, width-1, height)
		}
	}
	marks, median, tail := c.path("quantile"), c.x(at(d.Durations.P50)), c.x(at(d.Durations.P99))
	marks.line(median, c.y(0), median, top-4)
	marks.line(tail, c.y(0), tail, top-4)
	c.label(median-2, top-6, "end", "p50")
	c.label(tail+2, top-6, "start", "p99")
	return c
}
