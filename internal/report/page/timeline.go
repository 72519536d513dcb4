package page

import (
	"slices"

	"github.com/sluice/sluice/internal/report"
	"github.com/sluice/sluice/internal/report/human"
)

// The timeline is drawn from a grid of at most this size, whatever the batch's.
const (
	maxRows     = 40
	columns     = 240
	markColumns = 60
)

// timeline shows when each partition was held, and where a lease was taken over.
func timeline(d report.Detail) *chart {
	if len(d.Holds) == 0 {
		return nil
	}
	count, first, last := d.Partitions.Count, d.Holds[0].From, d.Holds[0].To
	for _, h := range d.Holds {
		count = max(count, h.Partition+1)
		if h.From.Before(first) {
			first = h.From
		}
		if h.To.After(last) {
			last = h.To
		}
	}
	w := between(first, last)
	perRow := (count + maxRows - 1) / maxRows
	rows := (count + perRow - 1) / perRow

	held, taken := make([][columns]bool, rows), make([][markColumns]bool, rows)
	cell := func(f float64, of int) int { return min(max(int(f*float64(of)), 0), of-1) }
	for _, h := range d.Holds {
		row, from := h.Partition/perRow, cell(w.at(h.From), columns)
		for i := from; i <= max(from, cell(w.at(h.To), columns)); i++ {
			held[row][i] = true
		}
		if h.Takeover {
			taken[row][from*markColumns/columns] = true
		}
	}

	pitch := min(14, 120/float64(rows))
	c := newChart("When each partition was worked", wide, top+bottom+pitch*float64(rows))
	c.Caption = "A bar is a worker's time on a partition, from the first claim at " + human.Time(first) + "."
	if perRow > 1 {
		c.Caption += " Each row stands for " + human.Counted(perRow, "partition") + "."
	}
	c.timeAxis(w, 10)
	bars, marks := c.path("bar"), c.path("takeover")
	for row := range rows {
		y := top + pitch*float64(row)
		if row%((rows+7)/8) == 0 {
			c.label(left-6, y+pitch/2+3.5, "end", human.Count(row*perRow))
		}
		for _, run := range runs(held[row][:]) {
			from, to := c.x(float64(run[0])/columns), c.x(float64(run[1])/columns)
			bars.box(from, y+pitch*0.12, to-from, pitch*0.76)
		}
		for i, mark := range taken[row] {
			if mark {
				marks.diamond(c.x((float64(i)+0.5)/markColumns), y+pitch/2)
			}
		}
	}
	if slices.ContainsFunc(d.Holds, func(h report.Hold) bool { return h.Takeover }) {
		c.Caption += " A diamond is a takeover after a worker's lease ran out."
	}
	return c
}

// runs returns each stretch of true cells as its start and its end.
func runs(cells []bool) [][2]int {
	var found [][2]int
	for i, on := range cells {
		switch {
		case on && i > 0 && cells[i-1]:
			found[len(found)-1][1]++
		case on:
			found = append(found, [2]int{i, i + 1})
		}
	}
	return found
}
