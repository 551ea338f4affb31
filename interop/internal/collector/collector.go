// Package collector runs the OpenTelemetry collector's OTLP receiver, over HTTP.
package collector

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

// A Receiver keeps the spans that are sent to its URL.
type Receiver struct {
	URL      string
	received *consumertest.TracesSink
}

// Start runs a Receiver on address until the test ends.
func Start(t *testing.T, address string) Receiver {
	factory := otlpreceiver.NewFactory()
	config := factory.CreateDefaultConfig()
	require.NoError(t, confmap.NewFromStringMap(map[string]any{"protocols::http::endpoint": address}).Unmarshal(config))
	received := new(consumertest.TracesSink)
	receiver, err := factory.CreateTraces(t.Context(), receivertest.NewNopSettings(factory.Type()), config, received)
	require.NoError(t, err)
	require.NoError(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() { assert.NoError(t, receiver.Shutdown(context.Background())) })
	return Receiver{"http://" + address, received}
}

// A Span has the name of the app that sent it.
type Span struct {
	ptrace.Span
	App string
}

// Spans returns all so far, in the order in which they started.
func (r Receiver) Spans() (spans []Span) {
	for _, traces := range r.received.AllTraces() {
		for _, resource := range traces.ResourceSpans().All() {
			name := resource.Resource().Attributes().AsRaw()["service.name"]
			for _, scope := range resource.ScopeSpans().All() {
				for _, one := range scope.Spans().All() {
					spans = append(spans, Span{one, fmt.Sprint(name)})
				}
			}
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return a.StartTimestamp().AsTime().Compare(b.StartTimestamp().AsTime()) })
	return spans
}
