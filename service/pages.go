package service

import (
	"context"
	"errors"
	"iter"
	"net/http"

	"github.com/zero/zero/internal/link"
)

var errPageCycle = errors.New("the link to the next page leads back to an earlier one")

// Pages gets path, and then each page that a Link header names as rel="next",
// and decodes each from JSON into a new T. It fetches a page only when the loop
// asks for it. An error is the last thing that it yields.
//
// [Param] and [Query] shape the first URL; the other options hold for every
// page. A link or redirect that leaves the service's origin is an error, and so
// is one to a page that has been fetched.
func Pages[T any](ctx context.Context, s *Client, path string, options ...CallOption) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		p := pager{client: s, path: path, options: options, fetched: map[string]bool{}}
		for more := true; more; {
			var page, none T
			if err := p.get(ctx, &page); err != nil {
				yield(none, err)
				return
			}
			more = yield(page, nil) && (p.next != "" || p.linkErr != nil)
		}
	}
}

type pager struct {
	client  *Client
	path    string
	options []CallOption
	fetched map[string]bool // by target

	next    string // the target of the next page; empty before the first and after the last
	linkErr error  // why the latest page's link cannot be followed
}

func (p *pager) get(ctx context.Context, out any) error {
	if p.linkErr != nil {
		return p.linkErr
	}
	c, err := p.client.newCall(ctx, http.MethodGet, p.path, p.options)
	if err != nil {
		return p.client.usageError(http.MethodGet, err)
	}
	if p.next != "" {
		c.Target = p.next
	}
	var response Response
	own := c.capture
	c.originOnly, c.capture = true, &response
	asked := c.Target
	err = c.send(nil, out) // it leaves c.Target where redirects led
	if err == nil && p.fetched[c.Target] {
		err = c.fail(errPageCycle)
	}
	if err == nil {
		p.fetched[asked], p.fetched[c.Target] = true, true
		p.next, p.linkErr = p.nextTarget(c, response.Header)
	}
	if own != nil {
		*own = response
	}
	return err
}

func (p *pager) nextTarget(c *call, header http.Header) (string, error) {
	reference, found, err := link.Next(header)
	if err != nil {
		return "", c.fail(err)
	}
	if !found || reference == "" { // some services end with <>
		return "", nil
	}
	to, ok := c.resolve(reference)
	if !ok || !p.client.base.sameOrigin(to) {
		return "", c.fail(errors.New("the link to the next page does not parse, or leaves the service's origin"))
	}
	target := p.client.base.withOwnQuery(requestURI(to))
	if p.fetched[target] {
		return "", c.fail(errPageCycle)
	}
	return target, nil
}
