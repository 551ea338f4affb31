// Package tracing exports spans over OTLP/HTTP, as the standard OTEL_* keys
// direct. It reads those keys itself, because the SDK looks only in the
// process environment, and it sets none of OpenTelemetry's globals.
package tracing

import (
	"context"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/setting"
)

// flushLimit is how long a shutdown waits for the collector.
const flushLimit = 2 * time.Second

// maxQueueSize bounds a queue that is allocated whole at start-up.
const maxQueueSize = 1 << 20

// New returns a provider that exports in the background, or nil if the keys
// name no endpoint or turn export off. The caller shuts it down, which sends
// the spans that are queued and takes at most two seconds. Failed exports are
// logged, not returned.
func New(get func(key string) string, appName, appVersion string, log *zap.Logger) (*sdktrace.TracerProvider, error) {
	r := setting.NewReader(get)
	if r.Bool("OTEL_SDK_DISABLED", false) || r.String(exporterKey(r, "ENDPOINT"), "") == "" ||
		r.Choice("OTEL_TRACES_EXPORTER", "otlp", "otlp", "none") == "none" {
		return nil, r.Err()
	}
	to := readDestination(r)
	batching := readBatching(r)
	options := []sdktrace.TracerProviderOption{
		sdktrace.WithSampler(readSampler(r)),
		sdktrace.WithRawSpanLimits(readLimits(r)),
	}
	identity := readResource(r, appName, appVersion)
	if err := r.Err(); err != nil {
		return nil, err
	}

	client := newClient(to, log)
	exporter, err := otlptrace.New(context.Background(), client)
	if err != nil {
		return nil, err
	}
	processor := promptProcessor{sdktrace.NewBatchSpanProcessor(exporter, batching...), client.abandon}
	return sdktrace.NewTracerProvider(append(options, sdktrace.WithResource(identity), sdktrace.WithSpanProcessor(processor))...), nil
}

// A promptProcessor abandons the exports that hold up its shutdown. The SDK's
// would wait for each queued batch in turn, or leave them running.
type promptProcessor struct {
	sdktrace.SpanProcessor
	abandon func()
}

func (p promptProcessor) Shutdown(ctx context.Context) error {
	limit, cancel := context.WithTimeout(ctx, flushLimit)
	defer cancel()
	defer context.AfterFunc(limit, p.abandon)()
	return p.SpanProcessor.Shutdown(context.WithoutCancel(ctx))
}

func readBatching(r *setting.Reader) []sdktrace.BatchSpanProcessorOption {
	queue := r.Int("OTEL_BSP_MAX_QUEUE_SIZE", sdktrace.DefaultMaxQueueSize, 1, maxQueueSize)
	return []sdktrace.BatchSpanProcessorOption{
		sdktrace.WithMaxQueueSize(queue),
		sdktrace.WithMaxExportBatchSize(r.Int("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", min(queue, sdktrace.DefaultMaxExportBatchSize), 1, queue)),
		sdktrace.WithBatchTimeout(r.Millis("OTEL_BSP_SCHEDULE_DELAY", 5*time.Second, time.Millisecond)),
		sdktrace.WithExportTimeout(r.Millis("OTEL_BSP_EXPORT_TIMEOUT", 30*time.Second, 0)),
	}
}

func readSampler(r *setting.Reader) sdktrace.Sampler {
	switch r.Choice("OTEL_TRACES_SAMPLER", "parentbased_always_on", "always_on", "always_off", "traceidratio",
		"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio") {
	case "always_on":
		return sdktrace.AlwaysSample()
	case "always_off":
		return sdktrace.NeverSample()
	case "traceidratio":
		return readRatio(r)
	case "parentbased_always_off":
		return sdktrace.ParentBased(sdktrace.NeverSample())
	case "parentbased_traceidratio":
		return sdktrace.ParentBased(readRatio(r))
	default:
		return sdktrace.ParentBased(sdktrace.AlwaysSample())
	}
}

func readRatio(r *setting.Reader) sdktrace.Sampler {
	const key = "OTEL_TRACES_SAMPLER_ARG"
	if ratio, err := strconv.ParseFloat(r.String(key, "1"), 64); err == nil && 0 <= ratio && ratio <= 1 {
		return sdktrace.TraceIDRatioBased(ratio)
	}
	r.Fail(key, "must be a number from 0 to 1")
	return nil
}

func readLimits(r *setting.Reader) sdktrace.SpanLimits {
	limit := func(key string, fallback int) int { return r.Int(key, fallback, -1, setting.Unbounded) } // -1 is none
	return sdktrace.SpanLimits{
		AttributeValueLengthLimit:   limit("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", limit("OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", sdktrace.DefaultAttributeValueLengthLimit)),
		AttributeCountLimit:         limit("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", limit("OTEL_ATTRIBUTE_COUNT_LIMIT", sdktrace.DefaultAttributeCountLimit)),
		EventCountLimit:             limit("OTEL_SPAN_EVENT_COUNT_LIMIT", sdktrace.DefaultEventCountLimit),
		LinkCountLimit:              limit("OTEL_SPAN_LINK_COUNT_LIMIT", sdktrace.DefaultLinkCountLimit),
		AttributePerEventCountLimit: limit("OTEL_EVENT_ATTRIBUTE_COUNT_LIMIT", sdktrace.DefaultAttributePerEventCountLimit),
		AttributePerLinkCountLimit:  limit("OTEL_LINK_ATTRIBUTE_COUNT_LIMIT", sdktrace.DefaultAttributePerLinkCountLimit),
	}
}

func readResource(r *setting.Reader, appName, appVersion string) *resource.Resource {
	// Of two attributes with one key, the later wins.
	attributes := []attribute.KeyValue{
		attribute.String("service.name", appName),
		attribute.String("service.version", appVersion),
		attribute.String("telemetry.sdk.name", "opentelemetry"),
		attribute.String("telemetry.sdk.language", "go"),
		attribute.String("telemetry.sdk.version", sdk.Version()),
	}
	for name, value := range readPairs(r, "OTEL_RESOURCE_ATTRIBUTES") {
		attributes = append(attributes, attribute.String(name, value))
	}
	if name := r.String("OTEL_SERVICE_NAME", ""); name != "" {
		attributes = append(attributes, attribute.String("service.name", name))
	}
	return resource.NewSchemaless(attributes...)
}
