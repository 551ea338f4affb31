package main

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
)

const (
	clients      = 1_000_000
	quota        = 100
	forwardedFor = "X-Forwarded-For"
)

// clientAddress is only ever a header's text.
func clientAddress(n int) string {
	return netip.AddrFrom4([4]byte{10, byte(n >> 16), byte(n >> 8), byte(n)}).String()
}

// measureLimiter sends one request from each client, all within one window. A
// client that was throttled before that flood must still be after it.
func measureLimiter(ctx context.Context, t *trial) ([]reading, error) {
	sendFrom := func(count int, client func(n int) string) (float64, error) {
		return t.send(ctx, headerLoad{forwardedFor, client, func(n int) bool { return n < count }})
	}
	throttled := clientAddress(clients)
	if _, err := sendFrom(quota, func(int) string { return throttled }); err != nil {
		return nil, err
	}

	const first = clients / 4 // about where the limiter's table is full
	if _, err := sendFrom(first, clientAddress); err != nil {
		return nil, err
	}
	_, early, err := t.app.Resident()
	if err != nil {
		return nil, err
	}
	readings, err := t.throughput(ctx, func() (float64, error) {
		return sendFrom(clients-first, func(n int) string { return clientAddress(first + n) })
	})
	if err != nil {
		return nil, err
	}
	if err := t.expectRefusal(http.StatusTooManyRequests, forwardedFor, throttled); err != nil {
		return nil, fmt.Errorf("after the flood: %w", err)
	}
	_, late, err := t.app.Resident()
	return append(readings, reading{"peak RSS a quarter of the way, MiB", 1, early}, peakMemory(late)), err
}
