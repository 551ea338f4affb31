// Package tracing exports spans over OTLP/HTTP, as the standard OTEL_* variables
// direct. It reads them itself, because the SDK looks only in the
// process environment, and it sets none of OpenTelemetry's globals.
package tracing

import (
	"errors"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.uber.org/zap"

	"github.com/zero/zero/internal/redact"
	"github.com/zero/zero/internal/setting"
)

// maxQueueSize bounds the memory of a queue that a dead collector fills.
const maxQueueSize = 1 << 20

// A Provider is the SDK's provider, with zero's exporter.
type Provider struct {
	*sdktrace.TracerProvider
	sampler   sdktrace.Sampler
	limits    sdktrace.SpanLimits
	processor *processor
}

// New returns a provider that exports in the background, or nil if the
// variables name no endpoint or turn export off. The caller shuts it down, which
// sends the spans that are queued and takes at most two seconds. Dropped spans
// are counted and logged.
func New(getenv func(key string) string, appName, appVersion string, log *zap.Logger, metrics prometheus.Registerer) (*Provider, error) {
	r := setting.NewReader(getenv)
	if r.Bool("OTEL_SDK_DISABLED", false) || r.String(exporterKey(r, "ENDPOINT"), "") == "" ||
		r.Choice("OTEL_TRACES_EXPORTER", "otlp", "otlp", "none") == "none" {
		return nil, r.Err()
	}
	to, batching, identity := readDestination(r), readBatching(r), readResource(r, appName, appVersion)
	p := &Provider{sampler: readSampler(r), limits: readLimits(r)}
	client, err := newClient(to, getenv)
	if err := errors.Join(r.Err(), err); err != nil {
		return nil, err
	}
	losses, err := newLosses(log.With(zap.String("collector", redact.URL(to.url))), metrics)
	if err != nil {
		return nil, err
	}
	p.processor = newProcessor(batching, identity, client, losses)
	p.TracerProvider = sdktrace.NewTracerProvider(
		sdktrace.WithSampler(p.sampler), sdktrace.WithRawSpanLimits(p.limits), sdktrace.WithResource(identity),
		sdktrace.WithIDGenerator(presetIDs{}), sdktrace.WithSpanProcessor(p.processor),
	)
	return p, nil
}

func readBatching(r *setting.Reader) batching {
	queue := r.Int("OTEL_BSP_MAX_QUEUE_SIZE", sdktrace.DefaultMaxQueueSize, 1, maxQueueSize)
	return batching{
		queueSize: queue,
		batchSize: r.Int("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", min(queue, sdktrace.DefaultMaxExportBatchSize), 1, queue),
		delay:     r.Millis("OTEL_BSP_SCHEDULE_DELAY", 5*time.Second, time.Millisecond),
		timeout:   r.Millis("OTEL_BSP_EXPORT_TIMEOUT", 30*time.Second, 0),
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
