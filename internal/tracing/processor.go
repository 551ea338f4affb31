package tracing

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/instrumentation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/zero/zero/internal/redact"
)

// shutdownTimeout is how long a shutdown waits for the collector.
const shutdownTimeout = 2 * time.Second

var (
	errQueueFull = errors.New("the queue is full")
	errRejected  = errors.New("the collector rejected part of a batch")
)

// batching holds the OTEL_BSP_* settings.
type batching struct {
	queueSize, batchSize int
	delay                time.Duration
	timeout              time.Duration // 0 is none
}

// A processor encodes each span as it ends, and exports batches in the
// background. The SDK's would drop spans without counting them, and keep each
// alive until it is converted to messages.
type processor struct {
	batching
	identity *resource.Resource
	client   *client
	losses   losses

	mu      sync.Mutex
	batches []*batch // all but the last are full
	queued  int      // spans
	reuse   sync.Pool

	filled  chan struct{}
	flush   chan chan struct{} // each is closed when its flush is over
	stop    chan struct{}
	stopped chan struct{}
	abort   context.CancelFunc // fails the export in flight, and all later ones
}

type batch struct {
	count  int
	scopes []scopeSpans
}

type scopeSpans struct {
	scope instrumentation.Scope
	spans []byte
}

func newProcessor(settings batching, identity *resource.Resource, client *client, losses losses) *processor {
	ctx, abort := context.WithCancel(context.Background())
	p := &processor{
		batching: settings, identity: identity, client: client, losses: losses, abort: abort,
		reuse:  sync.Pool{New: func() any { return new(batch) }},
		filled: make(chan struct{}, 1), flush: make(chan chan struct{}), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	go p.run(ctx)
	return p
}

func (p *processor) OnStart(context.Context, sdktrace.ReadWriteSpan) {}

func (p *processor) OnEnd(s sdktrace.ReadOnlySpan) {
	header := spanHeader{s.SpanContext(), s.Parent(), s.Name(), s.SpanKind(), s.StartTime(), s.EndTime()}
	details := spanDetails{s.Status(), s.Events(), s.Links(), s.DroppedAttributes(), s.DroppedEvents(), s.DroppedLinks()}
	redactErrors(&details)
	p.enqueue(new(s.InstrumentationScope()), &header, s.Attributes(), &details)
}

// redactErrors covers the text of span.SetStatus and span.RecordError.
func redactErrors(d *spanDetails) {
	d.status.Description = redact.Text(d.status.Description)
	for _, event := range d.events {
		for i, a := range event.Attributes {
			if a.Key == "exception.message" && a.Value.Type() == attribute.STRING {
				event.Attributes[i] = a.Key.String(redact.Text(a.Value.AsString()))
			}
		}
	}
}

// scratch lets spans be encoded outside the processor's lock.
var scratch = sync.Pool{New: func() any { return new([1024]byte) }}

func (p *processor) enqueue(scope *instrumentation.Scope, header *spanHeader, attributes []attribute.KeyValue, details *spanDetails) {
	buffer := scratch.Get().(*[1024]byte)
	defer scratch.Put(buffer)
	if !p.add(scope, appendSpan(buffer[:0], header, attributes, details)) {
		p.losses.queueFull.record(1, errQueueFull)
	}
}

func (p *processor) add(scope *instrumentation.Scope, span []byte) (added bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.queued == p.queueSize {
		return false
	}
	if len(p.batches) == 0 || p.batches[len(p.batches)-1].count == p.batchSize {
		p.batches = append(p.batches, p.reuse.Get().(*batch))
	}
	b := p.batches[len(p.batches)-1]
	i := slices.IndexFunc(b.scopes, func(s scopeSpans) bool { return s.scope == *scope })
	if i < 0 {
		i, b.scopes = len(b.scopes), append(b.scopes, scopeSpans{scope: *scope})
	}
	b.scopes[i].spans = append(b.scopes[i].spans, span...)
	b.count++
	p.queued++
	if b.count == p.batchSize {
		select {
		case p.filled <- struct{}{}:
		default:
		}
	}
	return true
}

func (p *processor) run(ctx context.Context) {
	defer close(p.stopped)
	ticker := time.NewTicker(p.delay)
	defer ticker.Stop()
	for {
		select {
		case <-p.filled:
			p.exportQueued(ctx, p.batchSize)
		case <-ticker.C:
			p.exportQueued(ctx, 1)
		case done := <-p.flush:
			p.exportQueued(ctx, 1)
			close(done)
		case <-p.stop:
			p.exportQueued(ctx, 1)
			return
		}
	}
}

// exportQueued exports the batches, of at least minSize spans, that are queued now.
func (p *processor) exportQueued(ctx context.Context, minSize int) {
	p.mu.Lock()
	count := len(p.batches)
	if count > 0 && p.batches[count-1].count < minSize {
		count--
	}
	p.mu.Unlock()
	for range count {
		p.export(ctx, p.dequeue())
	}
}

func (p *processor) dequeue() *batch {
	p.mu.Lock()
	defer p.mu.Unlock()
	b := p.batches[0]
	p.batches[0], p.batches = nil, p.batches[1:]
	p.queued -= b.count
	return b
}

func (p *processor) export(ctx context.Context, b *batch) {
	ctx, cancel := withOptionalTimeout(ctx, p.timeout)
	defer cancel()
	// The body is not reused, since the transport may read it after it has returned.
	size := 1024
	for _, s := range b.scopes {
		size += len(s.spans)
	}
	response, err := p.client.send(ctx, appendRequest(make([]byte, 0, size), p.identity, b.scopes))
	if err != nil {
		p.losses.exportFailed.record(b.count, err)
	} else if rejected := rejectedSpans(response); rejected > 0 {
		p.losses.rejected.record(min(rejected, b.count), errRejected)
	}

	b.count = 0
	for i := range b.scopes {
		b.scopes[i].spans = b.scopes[i].spans[:0]
	}
	p.reuse.Put(b)
}

func (p *processor) ForceFlush(ctx context.Context) error {
	done := make(chan struct{})
	select {
	case p.flush <- done:
	case <-p.stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Shutdown is called once, by the provider.
func (p *processor) Shutdown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, shutdownTimeout)
	defer cancel()
	close(p.stop)
	select {
	case <-p.stopped:
	case <-ctx.Done():
	}
	p.abort()
	<-p.stopped
	p.client.http.CloseIdleConnections()
	p.losses.close()
	return nil
}
