package pubsub

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/correlation"
	"github.com/zero/zero/internal/delay"
	"github.com/zero/zero/logger"
)

const (
	maxBackoff       = 30 * time.Second
	maxShownIDLength = 256
)

// process makes one attempt, and decides what becomes of d.
func (s *subscriber) process(serving context.Context, q *queue, d *Delivery) {
	if d.deadReason != nil {
		s.deadLetter(q, d)
		return
	}
	err := s.attemptCountingCrashes(serving, d)
	switch {
	case err == nil:
		q.finish(d, true)
		return
	case serving.Err() != nil || d.revoked(): // the shutdown or the rebalance may be the cause
		q.retryAfter(d, 0)
		return
	case !isPermanent(err) && isUnavailable(err) && q.waitForDependency(d):
		return
	}
	d.failures++
	if isPermanent(err) || d.failures > s.options.retries {
		d.deadReason, d.failures = err, 0
		s.deadLetter(q, d)
		return
	}
	q.retryAfter(d, delay.Backoff(s.options.backoff, maxBackoff, d.failures))
}

// attemptCountingCrashes finds the message that kills the process, without
// counting the crash against those that were only in the process with it.
//
// A first delivery leaves no record, which keeps the usual case free. A
// redelivery is recorded while it runs. One whose record was left behind runs
// apart from all other redeliveries, so a second record can have no other cause.
func (s *subscriber) attemptCountingCrashes(serving context.Context, d *Delivery) error {
	counter, ok := s.consumer.(CrashCounter)
	if !ok || !d.Redelivered {
		return s.attempt(d)
	}
	var crashes int
	err := s.call(context.Background(), func(ctx context.Context) (err error) {
		crashes, err = counter.Crashes(ctx, d)
		return err
	})
	if err != nil {
		s.warnIf(err, "reading a message's crashes failed")
		return s.attempt(d) // a broker that is full must still be emptied
	}
	if crashes >= 2 {
		d.failures = max(d.failures, crashes+1) // with the first delivery
		if d.failures > s.options.retries {
			return Permanent(fmt.Errorf("the process died %d times while it handled the message", crashes+1))
		}
	}

	lock := s.bus.crashLock.RLocker()
	if crashes > 0 {
		lock = &s.bus.crashLock
	}
	lock.Lock()
	defer lock.Unlock()
	if err := serving.Err(); err != nil {
		return err
	}
	record := func(n int) {
		err := s.call(context.Background(), func(ctx context.Context) error { return counter.SetCrashes(ctx, d, n) })
		s.warnIf(err, "recording an attempt failed")
	}
	record(crashes + 1)
	defer record(crashes)
	return s.attempt(d)
}

func (s *subscriber) attempt(d *Delivery) error {
	if err := d.checkFormat(); err != nil {
		return err
	}
	var spanOptions []trace.SpanStartOption
	if s.bus.tracer != nil {
		spanOptions = append(s.bus.spanOptions(trace.SpanKindConsumer, "process", &d.Message),
			trace.WithAttributes(attribute.String("messaging.consumer.group.name", s.Group)))
	}
	ctx := jobContext(&d.Message)
	d.attempts++
	s.counters.total.Inc()
	start := time.Now()
	err := s.bus.app.RunAsJob(ctx, s.jobName, func(job *zero.Job) error { return s.handler(job, &d.Message) }, spanOptions...)

	level, outcome := zap.WarnLevel, "a message failed"
	if err == nil {
		level, outcome = zap.InfoLevel, "handled a message"
		s.counters.success.Inc()
	}
	if line := s.log.Check(level, outcome); line != nil {
		line.Write(logger.Batched(correlation.From(ctx).ID), idField(d), zap.Int("attempt", d.attempts), zap.Duration("duration", line.Time.Sub(start)), zap.Error(err))
	}
	return err
}

func idField(d *Delivery) zap.Field { return zap.String("id", d.ID[:min(len(d.ID), maxShownIDLength)]) }

// deadLetter keeps d until the broker has its dead letter.
func (s *subscriber) deadLetter(q *queue, d *Delivery) {
	letter := newDeadLetter(d.Message, s.Group, d.deadReason)
	if err := s.call(context.Background(), func(ctx context.Context) error { return s.broker.AddDeadLetter(ctx, letter) }); err != nil {
		s.log.Error("storing a dead letter failed", idField(d), zap.Error(err))
		d.failures++
		q.retryAfter(d, delay.Backoff(defaultBackoff, maxBackoff, d.failures))
		return
	}
	s.dead.Inc()
	s.log.Error("dead-lettered a message", idField(d), zap.Error(d.deadReason))
	q.finish(d, false)
}
