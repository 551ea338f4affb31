package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/valyala/fasthttp"
)

const openConnections = 5000

// A connection is one client's connection to the app's echo route.
type connection struct {
	echo func(message string) (string, error)
	// finish releases the connection once the app has exited, and fails if it was not closed properly.
	finish func() error
}

// measureConnections times one echo on each connection in turn, while the rest are idle.
func measureConnections(ctx context.Context, t *trial) ([]reading, error) {
	ctx, cancel := context.WithTimeout(ctx, 4*responseTimeout)
	defer cancel()
	connect := t.keepAlive
	if t.on {
		connect = t.openWebSocket
	}
	idle, _, err := t.app.Resident()
	if err != nil {
		return nil, err
	}
	conns := make([]connection, openConnections)
	for i := range conns {
		if conns[i], err = connect(ctx); err != nil {
			return nil, fmt.Errorf("connection %d: %w", i+1, err)
		}
	}
	if _, err := echoOnEach(conns); err != nil {
		return nil, fmt.Errorf("warming up: %w", err)
	}
	latencies, err := echoOnEach(conns)
	if err != nil {
		return nil, err
	}
	loaded, _, residentErr := t.app.Resident()
	shutdown, err := t.app.Terminate()
	if err := errors.Join(residentErr, err); err != nil {
		return nil, err
	}
	for i, c := range conns {
		if err := c.finish(); err != nil {
			return nil, fmt.Errorf("connection %d: %w", i+1, err)
		}
	}
	return []reading{
		{"RSS, MiB", 1, loaded},
		{"RSS a connection, KiB", 1, (loaded - idle) * 1024 / openConnections},
		{"echo p50, µs", 0, latencies[len(latencies)/2].Seconds() * 1e6},
		{"echo p99, µs", 0, latencies[len(latencies)*99/100].Seconds() * 1e6},
		{"SIGTERM to exit, ms", 0, shutdown.Seconds() * 1e3},
	}, nil
}

// echoOnEach returns the latencies, sorted.
func echoOnEach(conns []connection) ([]time.Duration, error) {
	latencies := make([]time.Duration, len(conns))
	for i, c := range conns {
		message, start := fmt.Sprintf("%064d", i), time.Now()
		response, err := c.echo(message)
		latencies[i] = time.Since(start)
		if err != nil {
			return nil, fmt.Errorf("connection %d: %w", i+1, err)
		}
		if response != message {
			return nil, fmt.Errorf("connection %d: sent %q and got %q", i+1, message, response)
		}
	}
	slices.Sort(latencies)
	return latencies, nil
}

// openWebSocket keeps reading until ctx ends, as a browser does, so that the app's close frame is answered.
func (t *trial) openWebSocket(ctx context.Context) (connection, error) {
	conn, _, err := websocket.Dial(ctx, t.app.URL("/echo"), nil)
	if err != nil {
		return connection{}, err
	}
	messages := make(chan []byte, 1)
	var ended error // set before messages is closed
	go func() {
		defer close(messages)
		defer func() { _ = conn.CloseNow() }() // the app may have closed it
		for {
			var message []byte
			if _, message, ended = conn.Read(ctx); ended != nil {
				return
			}
			messages <- message
		}
	}()
	return connection{
		echo: func(message string) (string, error) {
			if err := conn.Write(ctx, websocket.MessageText, []byte(message)); err != nil {
				return "", err
			}
			if response, open := <-messages; open {
				return string(response), nil
			}
			return "", ended
		},
		finish: func() error {
			if extra, open := <-messages; open {
				return fmt.Errorf("an extra message came: %q", extra)
			}
			if websocket.CloseStatus(ended) != websocket.StatusGoingAway {
				return fmt.Errorf("not closed with 1001: %w", ended)
			}
			return nil
		},
	}, nil
}

// keepAlive connects at its first echo.
func (t *trial) keepAlive(ctx context.Context) (connection, error) {
	client := &fasthttp.HostClient{Addr: t.app.Addr, MaxConns: 1, MaxIdleConnDuration: 2 * responseTimeout, ReadTimeout: responseTimeout}
	return connection{
		echo: func(message string) (string, error) {
			request, response := fasthttp.AcquireRequest(), fasthttp.AcquireResponse()
			defer fasthttp.ReleaseRequest(request)
			defer fasthttp.ReleaseResponse(response)
			request.Header.SetMethod(http.MethodPost)
			request.SetRequestURI(t.app.URL("/echo"))
			request.SetBodyString(message)
			err := errors.Join(client.Do(request, response), ctx.Err())
			return string(response.Body()), err
		},
		finish: func() error {
			client.CloseIdleConnections()
			return nil
		},
	}, nil
}
