package service

// newConcurrencyLimit refuses an attempt while limit others are under way.
func newConcurrencyLimit(limit int, t *telemetry) policy {
	if limit == 0 {
		return nil
	}
	refuse := t.refusal("overloaded")
	slots := make(chan struct{}, limit)
	free := func() { <-slots }
	return func(c *call, next step) (r response, err error) {
		select {
		case slots <- struct{}{}:
			defer func() { r.onDone(c.Context, free) }()
			return next(c)
		default:
			return response{}, refuse(c, ErrOverloaded, 0)
		}
	}
}
