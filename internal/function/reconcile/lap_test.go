package reconcile

import (
	"testing"
	"time"
)

func TestTheWaitBeforeTheNextLap(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		lap
		want time.Duration
	}{
		"a round that got on is followed at once": {lap{unsent: true, moved: true, moving: 9000}, 0},
		"so is one that was handed over":          {lap{unsent: true, handedOver: true}, 0},
		"one that did nothing is not":             {lap{unsent: true}, s},
		"admit's wait is kept":                    {lap{unsent: true, admitWait: 40 * s}, 40 * s},
		"but a long one is looked at again":       {lap{unsent: true, admitWait: time.Hour}, 5 * time.Minute},
		"and a retry that is due sooner ends it":  {lap{unsent: true, admitWait: 40 * s, moving: 1, soonest: 7 * s}, 7 * s},
		"but not one that no downstream would take": {lap{unsent: true, admitWait: time.Hour, moving: 1, soonest: -s,
			held: time.Hour}, time.Minute},
		"only retries: until the first is due":         {lap{moved: true, moving: 3, soonest: 20 * s}, 20 * s},
		"no less than a second":                        {lap{moving: 3, soonest: -5 * s}, s},
		"no more than a minute":                        {lap{moving: 3, soonest: time.Hour}, time.Minute},
		"many open items are looked at less often":     {lap{moving: 40_000}, 10 * s},
		"and so is a batch in which nothing happens":   {lap{moving: 1, idle: 200 * s}, 20 * s},
		"up to a minute":                               {lap{moving: 1, idle: 9 * time.Hour}, time.Minute},
		"an outage waits for its probe":                {lap{unsent: true, moved: true, outage: true, probe: 8 * s}, 8 * s},
		"even one that is due":                         {lap{outage: true, probe: -s}, s},
		"a worker waits for one that is near":          {lap{unsent: true, outage: true, probed: true, probe: 3 * s}, 0},
		"but not for one that is far":                  {lap{unsent: true, outage: true, probed: true, probe: 8 * s}, 8 * s},
		"nor if none was there to probe":               {lap{unsent: true, outage: true, probe: 3 * s}, 3 * s},
		"failed rounds back off":                       {lap{unsent: true, failures: 4}, 8 * s},
		"to a minute, whatever else is going on":       {lap{unsent: true, outage: true, failures: 29}, time.Minute},
		"items that wait for nothing known get a look": {lap{}, s},
	} {
		if got := c.wait(); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
