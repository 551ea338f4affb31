package server

import (
	"net"
	"sync"
	"time"
)

// watchDelay spares most requests, even those that call a service, the
// goroutine and the read that watching takes.
const watchDelay = 50 * time.Millisecond

// A watcher notices a client that leaves while its request is being served. As
// in net/http, it reads one byte, and a pipelined request ends the watch.
type watcher struct {
	source  net.Conn
	onLeave func()
	timer   *time.Timer
	started bool
	done    chan []byte // what run read

	mu       sync.Mutex
	deadline time.Time // the handler's
	reading  bool
	stopped  bool
}

func (w *watcher) init(source net.Conn, onLeave func()) {
	w.source, w.onLeave, w.done = source, onLeave, make(chan []byte, 1)
}

func (w *watcher) start() {
	w.mu.Lock()
	w.started, w.stopped, w.deadline = true, false, time.Time{}
	w.mu.Unlock()
	if w.timer == nil {
		w.timer = time.AfterFunc(watchDelay, func() { w.done <- w.run() })
	} else {
		w.timer.Reset(watchDelay)
	}
}

func (w *watcher) run() (read []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return nil
	}
	_ = w.source.SetReadDeadline(w.deadline)
	w.reading = true
	w.mu.Unlock()
	read = make([]byte, 1)
	n, err := w.source.Read(read)
	w.mu.Lock()
	w.reading = false
	if err != nil && !w.stopped {
		w.onLeave()
	}
	return read[:n]
}

// setDeadline makes the watch count the client as gone at deadline, as net/http's does.
func (w *watcher) setDeadline(deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = deadline
	if w.reading && !w.stopped {
		return w.source.SetReadDeadline(deadline)
	}
	return nil
}

// stop ends the watch. If that ran, it has changed the read deadline and may have read a byte.
func (w *watcher) stop() (read []byte, ran bool) {
	started := w.started
	w.started = false
	if !started || w.timer.Stop() {
		return nil, false
	}
	w.mu.Lock()
	w.stopped = true
	_ = w.source.SetReadDeadline(time.Unix(1, 0))
	w.mu.Unlock()
	return <-w.done, true
}
