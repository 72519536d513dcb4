package sim

import (
	"container/heap"
	"iter"
	"time"
)

// scheduler runs events in order of time, and at equal times in the order of their making.
type scheduler struct {
	now    time.Duration
	events events
	made   uint64
	// running is the coroutine that has control, if one has.
	running *coroutine
	idle    []*coroutine
}

type event struct {
	at     time.Duration
	number uint64
	run    func()
}

type events []*event

func (e events) Len() int      { return len(e) }
func (e events) Swap(i, j int) { e[i], e[j] = e[j], e[i] }
func (e events) Less(i, j int) bool {
	return e[i].at < e[j].at || e[i].at == e[j].at && e[i].number < e[j].number
}
func (e *events) Push(x any) { *e = append(*e, x.(*event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// Now is the true time, which no process knows exactly.
func (s *scheduler) Now() time.Duration { return s.now }

// After has run called once d has passed. Run must not itself let time pass.
func (s *scheduler) After(d time.Duration, run func()) {
	s.made++
	heap.Push(&s.events, &event{s.now + max(d, 0), s.made, run})
}

// step runs the next event if it is due by end, and otherwise moves the clock there.
func (s *scheduler) step(end time.Duration) bool {
	if len(s.events) == 0 || s.events[0].at > end {
		s.now = max(s.now, end)
		return false
	}
	e := heap.Pop(&s.events).(*event)
	s.now = e.at
	e.run()
	return true
}

// coroutine is a simulated goroutine. It is used again and again, since a new stack is dear.
type coroutine struct {
	next  func() (struct{}, bool)
	stop  func()
	yield func(struct{}) bool
	body  func()
	// process is whose body it runs, and turn counts its resumptions, to tell a stale wake-up.
	process *Process
	turn    uint64
}

func (s *scheduler) coroutine() *coroutine {
	if n := len(s.idle); n > 0 {
		c := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return c
	}
	c := new(coroutine)
	c.next, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		for c.yield = yield; ; {
			c.body()
			c.body, c.process, s.idle = nil, nil, append(s.idle, c)
			if !yield(struct{}{}) {
				return
			}
		}
	})
	return c
}

func (s *scheduler) resume(c *coroutine) {
	outer := s.running
	s.running = c
	c.turn++
	c.next()
	s.running = outer
}

func (s *scheduler) stopCoroutines() {
	for _, c := range s.idle {
		c.stop()
	}
}
