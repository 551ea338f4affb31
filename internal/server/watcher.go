package server

import (
	"net"
	"slices"
	"sync"
	"time"
)

// watchTick is how often a server looks for requests to watch. A request must
// last through two ticks, which spares most of them, even those that call a
// service, the goroutine and the read that watching takes.
const watchTick = 25 * time.Millisecond

// A watcher notices a client that leaves while its request is being served. As
// in net/http, it reads one byte, and a pipelined request ends the watch.
type watcher struct {
	source  net.Conn
	onLeave func()
	list    *watchList
	done    chan []byte // what run read

	mu       sync.Mutex
	state    watchState
	listed   bool
	deadline time.Time // the handler's
	reading  bool
}

type watchState uint8

const (
	noRequest watchState = iota
	beforeFirstTick
	beforeSecondTick
	watching
)

func (w *watcher) init(source net.Conn, list *watchList, onLeave func()) {
	w.source, w.list, w.onLeave, w.done = source, list, onLeave, make(chan []byte, 1)
}

func (w *watcher) start() {
	w.mu.Lock()
	listed := w.listed
	w.state, w.listed, w.deadline = beforeFirstTick, true, time.Time{}
	w.mu.Unlock()
	if !listed {
		w.list.add(w)
	}
}

// tick reports whether w needs no further tick.
func (w *watcher) tick() (unlist bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch w.state {
	case beforeFirstTick:
		w.state = beforeSecondTick
		return false
	case beforeSecondTick:
		w.state = watching
		go func() { w.done <- w.run() }()
	}
	w.listed = false
	return true
}

func (w *watcher) run() (read []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.state != watching {
		return nil
	}
	_ = w.source.SetReadDeadline(w.deadline)
	w.reading = true
	w.mu.Unlock()
	read = make([]byte, 1)
	n, err := w.source.Read(read)
	w.mu.Lock()
	w.reading = false
	if err != nil && w.state == watching {
		w.onLeave()
	}
	return read[:n]
}

// setDeadline makes the watch count the client as gone at deadline, as net/http's does.
func (w *watcher) setDeadline(deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = deadline
	if w.reading && w.state == watching {
		return w.source.SetReadDeadline(deadline)
	}
	return nil
}

// stop ends the watch. If that ran, it has changed the read deadline and may have read a byte.
func (w *watcher) stop() (read []byte, ran bool) {
	w.mu.Lock()
	ran = w.state == watching
	w.state = noRequest
	if ran {
		_ = w.source.SetReadDeadline(time.Unix(1, 0))
	}
	w.mu.Unlock()
	if ran {
		read = <-w.done
	}
	return read, ran
}

// A watchList ticks for the watchers whose connections were lately in use. Its
// one timer, which runs only while it has any, saves setting one for each request.
type watchList struct {
	mu       sync.Mutex
	watchers []*watcher
}

func (l *watchList) add(watchers ...*watcher) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.watchers) == 0 && len(watchers) > 0 {
		time.AfterFunc(watchTick, l.tick)
	}
	l.watchers = append(l.watchers, watchers...)
}

func (l *watchList) tick() {
	l.mu.Lock()
	watchers := l.watchers
	l.watchers = nil
	l.mu.Unlock()
	l.add(slices.DeleteFunc(watchers, (*watcher).tick)...)
}
