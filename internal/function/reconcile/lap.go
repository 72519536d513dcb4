package reconcile

import (
	"time"

	"github.com/sluice/sluice/internal/engine/gate"
	"github.com/sluice/sluice/internal/rules/capacity"
)

// beforeOpening is how long before a job's window opens its retries are given messages.
const beforeOpening = time.Minute

// lap is all that the wait before the next one depends on.
type lap struct {
	// unsent is set if workers have items left, and moved if the last round got on with them.
	unsent, moved bool
	// handedOver is set if this execution has begun in the place of one whose round would not end.
	handedOver bool
	// admitWait is how long admit has asked to wait.
	admitWait time.Duration
	// outage is set while the breaker is open, and probe is then the time to its next one.
	outage bool
	probe  time.Duration
	// probed is set if the last round ended on the outage.
	probed bool
	// moving counts the items with records that change without a person, and soonest is the time until the first is due.
	moving  int
	soonest time.Duration
	// held is how long the downstreams allow no call, whatever is due.
	held time.Duration
	// closed is how long the job's window stays closed, once admit has said so.
	closed time.Duration
	// late is the time until the batch must pause for its deadline, or 0.
	late time.Duration
	// settling is set if only checks are left, and recount is then the time until they are worth a look.
	settling bool
	recount  time.Duration
	// idle is how long nothing has happened to a batch that waits for no known time.
	idle time.Duration
	// failures counts the rounds in a row in which every worker failed.
	failures int
}

// wait says how long nothing can usefully be done.
func (l lap) wait() time.Duration {
	if l.late > 0 {
		return min(l.forWork(), l.late)
	}
	return l.forWork()
}

// forWork is bounded while calls may be made, since a lost message or a freed id is only noticed by looking.
func (l lap) forWork() (wait time.Duration) {
	switch {
	case l.closed > beforeOpening:
		return l.closed - beforeOpening/2
	case l.closed > 0:
		return l.closed
	case l.failures > 0:
		// These waits make the allowance last half an hour, which rides out most trouble in AWS.
		return min(time.Second<<min(l.failures-1, 6), time.Minute)
	case l.settling:
		return max(time.Second, l.recount)
	case l.handedOver && l.unsent:
		return 0
	case l.outage && l.probed && l.unsent && l.probe < gate.LongWait-2*capacity.Skew:
		// A worker that waits for its turn hears at once if a retry finds the sink well, and a Wait state would not.
		return 0
	case l.outage:
		return max(time.Second, l.probe)
	case l.moved && l.unsent:
		return 0
	case l.admitWait > 0:
		wait = min(l.admitWait, 5*time.Minute)
	case l.unsent || l.moving == 0:
		wait = time.Second
	default:
		wait = time.Minute
	}
	if l.moving > 0 {
		wait = min(wait, max(l.soonest, l.held, time.Second), time.Minute)
	}
	// Every lap is billed and reads the open items. So there are fewer while nothing happens, and when there are many.
	return max(wait, min(l.idle/10, time.Minute), time.Duration(l.moving)*time.Millisecond/4)
}
