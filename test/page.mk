.PHONY: test-page
test-page: build ## Open the HTML report in headless Chromium (set CHROMIUM to choose one; Debian's is installed if there is none)
	@test/page/install-chromium
	SLUICE=$(CURDIR)/bin/sluice $(SAFE_AWS) $(GO) test -tags page -count=1 ./test/page
