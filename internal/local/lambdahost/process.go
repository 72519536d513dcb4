package lambdahost

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"time"
)

// maxPayload is Lambda's limit on a synchronous request, and on its reply.
const maxPayload = 6 << 20

// invocation is one event on its way through a process.
type invocation struct {
	id       string
	payload  []byte
	deadline time.Time
	result   chan Result // has room for the one result
}

// process is one execution environment: a child, and the Runtime API that it polls.
type process struct {
	arn     string
	pid     int
	kill    context.CancelFunc
	next    chan *invocation
	current atomic.Pointer[invocation]

	exited chan struct{}
	exit   string // how it ended; set before exited is closed

	retire *time.Timer // runs while the process is idle; guarded by its function's mutex
}

// spawn starts a process for f, which lives until it exits or is killed, or ctx ends.
func (f *Function) spawn(ctx context.Context) (*process, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(ctx)
	p := &process{arn: f.ARN, kill: kill, next: make(chan *invocation), exited: make(chan struct{})}

	stdout, stderr := &lineWriter{to: f.host.output}, &lineWriter{to: f.host.output}
	cmd := exec.CommandContext(ctx, f.Command[0], f.Command[1:]...) //nolint:gosec // running the given program is the point
	// Anyone on the machine can reach the port. Only the child, whose environment they cannot read, knows the path.
	secret := "/" + rand.Text()
	cmd.Env = append(slices.Clone(f.Env), "AWS_LAMBDA_RUNTIME_API="+listener.Addr().String()+secret)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	cmd.WaitDelay = time.Second // a grandchild may hold the pipes open
	f.host.group.add(cmd)
	if err := start(cmd); err != nil {
		kill()
		_ = listener.Close()
		return nil, err
	}
	p.pid = cmd.Process.Pid

	server := &http.Server{Handler: p.runtimeAPI(secret), ReadHeaderTimeout: time.Minute}
	// The caller is itself counted in running, so Close cannot have finished waiting.
	f.host.running.Go(func() { _ = server.Serve(listener) })
	f.host.running.Go(func() {
		_ = cmd.Wait() // ProcessState says how it ended
		kill()
		_ = server.Close()
		stdout.flush()
		stderr.flush()
		p.exit = cmd.ProcessState.String()
		close(p.exited)
	})
	return p, nil
}

// run gives the process an invocation and waits for its end. taken is false if
// the process died without asking for it.
func (p *process) run(inv *invocation) (result Result, taken bool) {
	timeout := time.NewTimer(time.Until(inv.deadline))
	defer timeout.Stop()
	next := p.next
	for {
		select {
		case next <- inv:
			next = nil
		case result := <-inv.result:
			return result, true
		case <-p.exited:
			select {
			case result := <-inv.result: // its last words
				return result, true
			default:
				return failure("Runtime.ExitError", "Runtime exited: "+p.exit), next == nil
			}
		case <-timeout.C:
			p.kill()
			<-p.exited
			return failure("Sandbox.Timedout", "Task timed out"), true
		}
	}
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

func (p *process) runtimeAPI(secret string) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /2018-06-01/runtime/invocation/next", p.serveNext)
	mux.HandleFunc("POST /2018-06-01/runtime/invocation/{id}/{outcome}", p.serveResult)
	api := http.StripPrefix(secret, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path := r.URL.Path; subtle.ConstantTimeCompare([]byte(path[:min(len(path), len(secret))]), []byte(secret)) != 1 {
			http.Error(w, "this port serves one function's process", http.StatusForbidden)
			return
		}
		api.ServeHTTP(w, r)
	})
}

func (p *process) serveNext(w http.ResponseWriter, r *http.Request) {
	select {
	case inv := <-p.next:
		p.current.Store(inv)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", inv.id)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(inv.deadline.UnixMilli(), 10))
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn", p.arn)
		_, _ = w.Write(inv.payload) // if the process died, run sees that
	case <-r.Context().Done():
	}
}

func (p *process) serveResult(w http.ResponseWriter, r *http.Request) {
	payload, err := io.ReadAll(io.LimitReader(r.Body, maxPayload+1))
	inv := p.current.Load()
	if err != nil || inv == nil || inv.id != r.PathValue("id") || !p.current.CompareAndSwap(inv, nil) {
		http.Error(w, "no such invocation", http.StatusBadRequest)
		return
	}
	result := Result{Payload: payload, Failed: r.PathValue("outcome") == "error"}
	if len(payload) > maxPayload {
		result = failure("Function.ResponseSizeTooLarge", fmt.Sprintf("Response payload size exceeded %d bytes", maxPayload))
	}
	inv.result <- result
	w.WriteHeader(http.StatusAccepted)
}
