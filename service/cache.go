package service

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/httpcache"
	"github.com/zero/zero/internal/wire"
)

// maxWaits is how many fetches a call waits for in vain before it makes its own.
// Callers with short deadlines could otherwise hold it up for as long as they come.
const maxWaits = 2

// A cache answers the GETs of the five verbs from earlier responses.
type cache struct {
	store                                    *httpcache.Store
	hits, misses, revalidated, shared, stale prometheus.Counter
}

func newCache(maxBytes int, t *telemetry) policy {
	if maxBytes == 0 {
		return nil
	}
	store := httpcache.NewStore(maxBytes)
	t.gauge("app_http_service_cache_bytes", "Memory that the service's cached responses take.", func() float64 { return float64(store.Bytes()) })
	count := t.counters("app_http_service_cache_total", "GETs by what the cache did for them.", "result").WithLabelValues
	return (&cache{store, count("hit"), count("miss"), count("revalidated"), count("shared"), count("stale")}).run
}

func (ca *cache) run(c *call, next step) (response, error) {
	c.BodyOnly = false // the headers say what to store, and what a write makes stale
	if !c.Safe() {
		return ca.write(c, next)
	}
	if c.Method != http.MethodGet || c.Streamed || slices.ContainsFunc(c.Header, isConditionOrRange) {
		return next(c)
	}
	key, asked := c.cacheKey()
	if asked.NoStore {
		return next(c)
	}
	for share, waits := !asked.DemandsValidation(), 0; ; {
		stored := ca.store.Get(key)
		if stored.Satisfies(&asked) {
			ca.hits.Inc()
			return cachedResponse(stored), nil
		}
		if asked.OnlyIfCached {
			return cachedResponse(httpcache.NewEntry(http.StatusGatewayTimeout, http.Header{}, time.Now())), nil
		}
		f, owned := ca.store.Begin(c.Target, key, stored, httpcache.Policy{Timeout: c.Timeout, NoRetry: c.NoRetry}, share)
		if f == nil {
			continue
		}
		var r response
		var err error
		if owned {
			r, err = ca.fetch(c, next, f, stored)
		} else if r, err = ca.await(c, f); err == nil && r.Response == nil {
			waits++
			share = !f.Result.Alone && waits < maxWaits
			continue
		}
		if failed(r, err) && stored.SatisfiesOnError(&asked) {
			r.discard()
			ca.stale.Inc()
			return cachedResponse(stored), nil
		}
		return r, err
	}
}

// isConditionOrRange finds the headers of a caller that wants the service's own answer.
func isConditionOrRange(field wire.Field) bool {
	return slices.ContainsFunc([]string{"If-None-Match", "If-Modified-Since", "If-Match", "If-Unmodified-Since", "Range"}, field.Is)
}

// cacheKey covers a forwarded or renewed token, which is among the headers by now.
// Any other credential is the same for all of this cache's calls.
func (c *call) cacheKey() (key httpcache.Key, asked httpcache.Directives) {
	text := append(make([]byte, 0, 512), c.Target...)
	for _, field := range c.Header {
		if httpcache.IsKeyed(field.Name) {
			text = append(append(append(append(text, '\n'), field.Name...), ':'), field.Value...)
		} else if field.Is("Cache-Control") {
			asked.Add(field.Value)
		}
	}
	return sha256.Sum256(text), asked
}

// failed reports whether a call ended in what RFC 5861 calls an error.
func failed(r response, err error) bool {
	if err != nil {
		return IsUnavailable(err)
	}
	return r.StatusCode == http.StatusInternalServerError || isUnavailableStatus(r.StatusCode)
}

func cachedResponse(e *httpcache.Entry) response {
	content := buffer.Get()
	content.Bytes = append(content.Bytes, e.Body...)
	return response{Response: &e.Response, content: content, cached: e}
}

// fetch runs on its caller's own goroutine and context, so no caller's
// credential is used after that caller has left.
func (ca *cache) fetch(c *call, next step, f *httpcache.Fetch, stored *httpcache.Entry) (response, error) {
	var result httpcache.Result
	defer func() { ca.store.End(f, result) }()
	c.signedForCaller = new(atomic.Bool)
	sent := time.Now()
	r, err := ca.revalidate(c, next, stored)

	switch {
	case err != nil && (c.Context.Err() != nil || !c.hasTimeFor(0)): // the failure is this caller's alone
	case c.signedForCaller.Load(), r.truncated:
		result.Alone, result.Drop = true, !failed(r, err)
	case err != nil:
		if failure, ok := errors.AsType[*Error](err); ok {
			result.Err = new(*failure) // the caller may change its own
		}
	default:
		result = resultOf(r, sent)
	}
	return r, err
}

// resultOf decides whether a whole response is stored, and whether the callers who waited get it.
func resultOf(r response, sent time.Time) (result httpcache.Result) {
	e := httpcache.NewEntry(r.StatusCode, r.Header, sent)
	switch {
	case r.StatusCode >= 500 || r.StatusCode == http.StatusTooManyRequests:
		result.Entry = e // it says nothing about the resource, and asking again at once would not help
	case !e.Storable():
		return httpcache.Result{Drop: true, Alone: true}
	case e.Satisfies(new(httpcache.Directives)):
		result.Store, result.Entry = e, e
	default:
		result.Store, result.Alone = e, true
	}
	e.Body = bytes.Clone(r.content.Bytes)
	return result
}

// revalidate sends the call, on the condition that stored has changed if it has a
// validator. It turns a 304 into the whole response.
func (ca *cache) revalidate(c *call, next step, stored *httpcache.Entry) (response, error) {
	var name, value string
	if stored != nil {
		name, value = stored.Condition()
	}
	if name == "" {
		ca.misses.Inc()
		return next(c)
	}
	c.add(name, value)
	r, err := next(c)
	c.remove(name) // a redirect must not carry it to another URL
	if err != nil || r.StatusCode != http.StatusNotModified {
		ca.misses.Inc()
		return r, err
	}
	header, same := stored.UpdatedHeader(r.Header)
	if !same || c.signedForCaller.Load() {
		r.discard()
		return ca.revalidate(c, next, nil)
	}
	ca.revalidated.Inc()
	r.StatusCode, r.Header, r.content.Bytes = stored.Response.StatusCode, header, append(r.content.Bytes[:0], stored.Body...)
	return r, nil
}

// await returns what another caller's fetch got, or nothing if that is of no use to c.
func (ca *cache) await(c *call, f *httpcache.Fetch) (response, error) {
	select {
	case <-f.Done:
	case <-c.Context.Done():
		return response{}, c.failWaiting(c.Context.Err())
	}
	if f.Result.Entry != nil {
		ca.shared.Inc()
		return cachedResponse(f.Result.Entry), nil
	}
	if theirs, ok := errors.AsType[*Error](f.Result.Err); ok {
		ca.shared.Inc()
		own := c.fail(theirs.Err)
		own.RetryAfter, own.outcome = theirs.RetryAfter, theirs.outcome
		return response{}, own
	}
	return response{}, nil
}

// write drops what a write may have changed (RFC 9111, section 4.4). One that
// got a 5xx or no response may have taken effect too.
func (ca *cache) write(c *call, next step) (response, error) {
	r, err := next(c)
	if c.attempts == 0 || err == nil && r.StatusCode/100 == 4 && c.attempts == 1 {
		return r, err
	}
	ca.store.Invalidate(c.Target)
	if err != nil {
		return r, err
	}
	for _, name := range [...]string{"Location", "Content-Location"} {
		if to, ok := c.resolve(r.Header.Get(name)); ok && c.client.base.sameOrigin(to) {
			ca.store.Invalidate(requestURI(to))
			ca.store.Invalidate(c.client.base.withOwnQuery(requestURI(to)))
		}
	}
	return r, nil
}
