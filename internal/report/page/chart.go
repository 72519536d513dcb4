package page

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/report/human"
)

// Sizes and margins of a chart, in its own units.
const (
	wide, half               = 860.0, 420.0
	left, right, top, bottom = 74.0, 22.0, 18.0, 22.0
)

// chart is an SVG picture as data, so that the template does all the escaping.
type chart struct {
	Title, Caption string
	Width, Height  float64
	Paths          []*path
	Labels         []label
	grid           *path
}

type label struct {
	X, Y        float64
	Class, Text string
}

type path struct {
	Class string
	d     strings.Builder
}

// D is the path's data.
func (p *path) D() string { return p.d.String() }

func (p *path) to(x, y float64) {
	verb := 'L'
	if p.d.Len() == 0 {
		verb = 'M'
	}
	fmt.Fprintf(&p.d, "%c%g %g", verb, round(x), round(y))
}

func (p *path) line(x1, y1, x2, y2 float64) {
	fmt.Fprintf(&p.d, "M%g %gL%g %g", round(x1), round(y1), round(x2), round(y2))
}

func (p *path) box(x, y, w, h float64) {
	fmt.Fprintf(&p.d, "M%g %gh%gv%gh%gz", round(x), round(y), round(w), round(h), -round(w))
}

func (p *path) diamond(x, y float64) {
	fmt.Fprintf(&p.d, "M%g %gl4 4-4 4-4-4z", round(x), round(y-4))
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

func newChart(title string, width, height float64) *chart {
	c := &chart{Title: title, Width: width, Height: height}
	c.grid = c.path("grid")
	return c
}

func (c *chart) path(class string) *path {
	p := &path{Class: class}
	c.Paths = append(c.Paths, p)
	return p
}

func (c *chart) label(x, y float64, class, text string) {
	c.Labels = append(c.Labels, label{round(x), round(y), class, text})
}

// x and y place a fraction of the plot's width, and of its height from the foot.
func (c *chart) x(f float64) float64 { return left + min(max(f, 0), 1)*(c.Width-left-right) }
func (c *chart) y(f float64) float64 {
	return c.Height - bottom - min(max(f, 0), 1)*(c.Height-top-bottom)
}

func (c *chart) xTick(f float64, text string) {
	c.grid.line(c.x(f), c.y(0), c.x(f), c.y(1))
	c.label(c.x(f), c.y(0)+14, "middle", text)
}

func (c *chart) yTick(f float64, text string) {
	c.grid.line(c.x(0), c.y(f), c.x(1), c.y(f))
	c.label(left-6, c.y(f)+3.5, "end", text)
}

// window is the stretch of time that a chart shows.
type window struct {
	from    time.Time
	seconds float64
}

func between(from, to time.Time) window { return window{from, max(to.Sub(from).Seconds(), 0.001)} }

func (w window) at(t time.Time) float64 { return t.Sub(w.from).Seconds() / w.seconds }

var roundSeconds = []float64{
	0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30,
	60, 120, 300, 600, 900, 1800, 3600, 2 * 3600, 3 * 3600, 6 * 3600, 12 * 3600, 86400,
}

// timeAxis marks round lengths of time since the window's start.
func (c *chart) timeAxis(w window, most float64) {
	step := math.Ceil(w.seconds/most/86400) * 86400
	for _, s := range roundSeconds {
		if s*most >= w.seconds {
			step = s
			break
		}
	}
	for i := 0.0; i*step <= w.seconds; i++ {
		c.xTick(i*step/w.seconds, human.Seconds(i*step))
	}
}
