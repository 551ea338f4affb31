package service

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zero/zero/internal/wire"
)

// minHangTime is how long an attempt must have waited for the service before
// the caller's own time limit counts against it.
const minHangTime = time.Second

// An outcome is what an attempt says about the health of the service.
type outcome int

const (
	outcomeIgnored outcome = iota // it was refused or cancelled, or the caller was at fault
	outcomeSuccess
	outcomeFailure
	// outcomeUncounted is a failure that a retry may cure, but that is no new
	// evidence against the service.
	outcomeUncounted
)

func classifyAttempt(r response, err error) outcome {
	if err == nil {
		if r.StatusCode >= 500 {
			return outcomeFailure
		}
		return outcomeSuccess
	}
	if failure, ok := err.(*Error); ok { //nolint:errorlint // steps do not wrap it
		return failure.outcome
	}
	return outcomeIgnored
}

// classifyNetworkError returns the outcome of an attempt that ended in err.
func (c *call) classifyNetworkError(err error) outcome {
	callersLimit := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrTimeout) && c.Timeout < c.client.timeout
	switch {
	case errors.Is(err, context.Canceled):
		return outcomeIgnored
	case callersLimit && c.waitedForService() < minHangTime, errors.Is(err, wire.ErrAlreadyReported), isOutOfResources(err):
		return outcomeUncounted
	}
	return outcomeFailure
}

// waitedForService leaves out the time that the attempt waited for its own body.
func (c *call) waitedForService() time.Duration {
	waited := time.Since(c.attemptStart)
	if c.stream != nil {
		if lastRead := c.stream.lastRead.Load(); lastRead != nil {
			return min(waited, time.Since(*lastRead))
		}
	}
	return waited
}

// isOutOfResources reports whether this process or its host had no descriptor,
// memory or local port for a connection.
func isOutOfResources(err error) bool {
	lookup, isLookup := errors.AsType[*net.DNSError](err)
	shortages := []error{syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.EADDRNOTAVAIL}
	return slices.ContainsFunc(shortages, func(shortage error) bool {
		// A DNSError keeps only the text of its cause.
		return errors.Is(err, shortage) || isLookup && strings.HasSuffix(lookup.Err, shortage.Error())
	})
}
