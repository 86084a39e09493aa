/*
 * The threads that read and serve the kernel's requests.
 *
 * One thread at a time is the listener. It reads a request, and serves it itself. Waking a thread
 * costs more than most requests do, so while all requests come from one caller, no other thread is
 * woken: the listener replies, and then polls for the next request for a moment before it sleeps.
 *
 * A second caller must not have to wait for that. So a standby thread becomes the listener if one
 * request lasts a millisecond. And once requests come from several callers, each listener wakes a
 * spare thread to listen before it serves its own request.
 */
#include "fs/session/loop.h"

#include "fs/inode/handle.h"
#include "index/base/parallel.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/signalfd.h>

/* A slow call keeps its thread, so there must be enough for the quick ones to go on beside it. */
#define THREADS_MAX 256
#define SPARE_THREADS_MAX 4
#define SINGLE_CALLER_REQUESTS 16 /* requests in a row from one caller */
#define SPIN_NANOSECONDS 60000
#define STANDBY_NANOSECONDS 1000000
/* A thread that has waited this long gives back what large requests took of its buffer. */
#define IDLE_MILLISECONDS 500

struct loop {
	struct fuse_session *session;
	int stop_fd; /* readable once the loop is to end */
	bool may_spin;

	pthread_mutex_t lock;
	pthread_cond_t spare_wanted, standby_wanted, thread_ended;
	unsigned threads, spares;
	bool stopping;
	int failure;
	bool has_listener, wants_listener;
	bool has_standby, standby_sleeps;
	uint64_t taken; /* requests so far */
	uint32_t caller;
	unsigned same_caller_count;
};

/* A thread's buffer for requests, which has room for a megabyte. */
struct inbox {
	struct fuse_buf request;
	size_t used; /* the size of the largest request since it was last released */
};

static void *serve(void *argument);

static bool is_worth_releasing(const struct inbox *inbox)
{
	return inbox->used > 4 * (size_t)getpagesize();
}

static void release_pages(struct inbox *inbox)
{
	size_t page = (size_t)getpagesize(), skipped = page - (uintptr_t)inbox->request.mem % page;

	madvise((char *)inbox->request.mem + skipped, (inbox->used - skipped) / page * page,
		MADV_DONTNEED);
	inbox->used = 0;
}

/* As pthread_cond_wait, and like that it may return for no reason. */
static void wait_idly(struct loop *loop, pthread_cond_t *wanted, struct inbox *inbox)
{
	struct timespec until = time_from_nanoseconds(clock_nanoseconds(CLOCK_MONOTONIC) +
						      IDLE_MILLISECONDS * INT64_C(1000000));

	if (!is_worth_releasing(inbox))
		pthread_cond_wait(wanted, &loop->lock);
	else if (pthread_cond_clockwait(wanted, &loop->lock, CLOCK_MONOTONIC, &until) == ETIMEDOUT)
		release_pages(inbox);
}

static bool start_thread(struct loop *loop)
{
	pthread_t thread;

	assert(lock_is_held(&loop->lock));
	if (loop->threads == THREADS_MAX || pthread_create(&thread, NULL, serve, loop) != 0)
		return false;
	pthread_detach(thread);
	loop->threads++;
	return true;
}

static void wake_or_start_thread(struct loop *loop)
{
	assert(lock_is_held(&loop->lock));
	if (loop->spares)
		pthread_cond_signal(&loop->spare_wanted);
	else if (!start_thread(loop))
		pthread_cond_signal(&loop->standby_wanted);
}

static void stop(struct loop *loop, int failure)
{
	assert(lock_is_held(&loop->lock));
	loop->stopping = true;
	loop->failure = loop->failure ? loop->failure : failure;
	eventfd_write(loop->stop_fd, 1);
	pthread_cond_broadcast(&loop->spare_wanted);
	pthread_cond_broadcast(&loop->standby_wanted);
}

/*
 * Waits as the standby thread, and returns when a listener is needed. It checks each millisecond
 * while requests are coming, and otherwise sleeps until it is signalled.
 */
static void stand_by(struct loop *loop, struct inbox *inbox)
{
	assert(lock_is_held(&loop->lock));
	loop->has_standby = true;
	while (!loop->stopping && !loop->wants_listener) {
		int64_t deadline = clock_nanoseconds(CLOCK_MONOTONIC) + STANDBY_NANOSECONDS;
		struct timespec until = time_from_nanoseconds(deadline);
		uint64_t seen = loop->taken;

		pthread_cond_clockwait(&loop->standby_wanted, &loop->lock, CLOCK_MONOTONIC, &until);
		if (loop->taken != seen || loop->stopping)
			continue;
		if (!loop->has_listener)
			break;
		loop->standby_sleeps = true;
		wait_idly(loop, &loop->standby_wanted, inbox);
		loop->standby_sleeps = false;
	}
	loop->has_standby = false;
}

/*
 * Waits until this thread is the listener, or returns false if it is to exit. A thread that has
 * just served a request listens again at once if no other has taken over.
 */
static bool become_listener(struct loop *loop, bool has_served, struct inbox *inbox)
{
	bool vacant = has_served && !loop->has_listener;

	assert(lock_is_held(&loop->lock));
	while (!loop->stopping && !vacant && !loop->wants_listener) {
		if (!loop->has_standby) {
			stand_by(loop, inbox);
			vacant = !loop->has_listener;
		} else if (loop->spares < SPARE_THREADS_MAX) {
			loop->spares++;
			wait_idly(loop, &loop->spare_wanted, inbox);
			loop->spares--;
		} else {
			return false;
		}
	}
	loop->has_listener = true;
	loop->wants_listener = false;
	return !loop->stopping;
}

/*
 * Decides whether another thread should listen while this one serves `request`. What the kernel
 * sends by itself, such as a release, has pid 0 and does not count as another caller.
 */
static void stop_listening(struct loop *loop, const struct fuse_buf *request)
{
	uint32_t caller = ((const struct fuse_in_header *)request->mem)->pid;

	assert(lock_is_held(&loop->lock));
	loop->taken++;
	loop->has_listener = false;
	if (caller && caller != loop->caller) {
		loop->caller = caller;
		loop->same_caller_count = 0;
	} else if (loop->same_caller_count < SINGLE_CALLER_REQUESTS) {
		loop->same_caller_count++;
	}
	loop->wants_listener = loop->same_caller_count < SINGLE_CALLER_REQUESTS;
	if (loop->wants_listener || !loop->has_standby)
		wake_or_start_thread(loop);
	else if (loop->standby_sleeps)
		pthread_cond_signal(&loop->standby_wanted);
}

/* Returns more than 0 with a request, 0 at the end, or -errno. */
static int receive(struct loop *loop, bool spin, struct inbox *inbox)
{
	struct pollfd fds[] = {{fuse_session_fd(loop->session), POLLIN, 0},
			       {loop->stop_fd, POLLIN, 0}};
	int64_t spin_until = spin ? clock_nanoseconds(CLOCK_MONOTONIC) + SPIN_NANOSECONDS : 0;

	while (!fds[1].revents) {
		int rc = fuse_session_receive_buf(loop->session, &inbox->request);

		inbox->used = MAX(inbox->used, (size_t)MAX(rc, 0));
		/* The read fails so if an unmount comes at the same moment. */
		if (rc == -ECONNABORTED)
			return 0;
		if (rc != -EAGAIN && rc != -EINTR)
			return rc;
		/* Yielding lets the caller run, should it be on this processor. */
		if (clock_nanoseconds(CLOCK_MONOTONIC) < spin_until)
			sched_yield();
		else if (poll(fds, COUNT_OF(fds),
			      is_worth_releasing(inbox) ? IDLE_MILLISECONDS : -1) == 0)
			release_pages(inbox);
	}
	return 0;
}

/*
 * Runs before the next request is read, and so in the kernel's order. A lock request that follows a
 * close must find the handle marked, even if another thread has yet to serve the release.
 */
static void note_arrival(const struct fuse_buf *request)
{
	struct fuse_in_header *header = request->mem;
	void *body = header + 1;

	if (header->opcode == FUSE_RELEASE) {
		struct handle *handle = fuse_pointer(((const struct fuse_release_in *)body)->fh);

		handle->is_closing = true;
	} else if (header->opcode == FUSE_WRITE) {
		struct fuse_write_in *write = body;

		if (write->write_flags & FUSE_WRITE_KILL_PRIV)
			write->flags |= LOOP_WRITE_CLEARS_SET_ID;
	}
}

static void *serve(void *argument)
{
	struct loop *loop = argument;
	struct inbox inbox = {0};

	lock_acquire(&loop->lock);
	for (bool has_served = false; become_listener(loop, has_served, &inbox);
	     has_served = true) {
		/*
		 * A thread that has taken over from a slow request does not poll, as that would
		 * take a processor from the request.
		 */
		bool spin = has_served && loop->may_spin &&
			    loop->same_caller_count == SINGLE_CALLER_REQUESTS;

		lock_release(&loop->lock);
		int rc = receive(loop, spin, &inbox);
		lock_acquire(&loop->lock);
		/*
		 * If a new thread cannot allocate its request buffer, it exits, and an existing one
		 * listens.
		 */
		if (rc == -ENOMEM && loop->threads > 1) {
			loop->has_listener = false;
			loop->wants_listener = true;
			pthread_cond_signal(loop->spares ? &loop->spare_wanted
							 : &loop->standby_wanted);
			break;
		}
		if (rc <= 0) {
			stop(loop, -rc);
			break;
		}
		note_arrival(&inbox.request);
		stop_listening(loop, &inbox.request);
		lock_release(&loop->lock);
		fuse_session_process_buf(loop->session, &inbox.request);
		lock_acquire(&loop->lock);
	}
	free(inbox.request.mem);
	loop->threads--;
	pthread_cond_signal(&loop->thread_ended);
	lock_release(&loop->lock);
	return NULL;
}

/*
 * libfuse's signal handlers are not used: after one has run, libfuse drops any request that it has
 * just read, and its caller gets no reply.
 */
static void wait_for_stop(int stop_fd, int signal_fd)
{
	struct pollfd fds[] = {{stop_fd, POLLIN, 0}, {signal_fd, POLLIN, 0}};

	while (poll(fds, COUNT_OF(fds), -1) <= 0)
		;
}

int loop_run(struct fuse_session *session, sigset_t stop_signals, atomic_bool *is_stopping,
	     struct error *err)
{
	CLEANUP(close_fd) int stop_fd = eventfd(0, EFD_CLOEXEC);
	CLEANUP(close_fd) int signal_fd = signalfd(-1, &stop_signals, SFD_CLOEXEC);
	struct loop loop = {
		.session = session,
		.stop_fd = stop_fd,
		.may_spin = parallel_processor_count() > 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.spare_wanted = PTHREAD_COND_INITIALIZER,
		.standby_wanted = PTHREAD_COND_INITIALIZER,
		.thread_ended = PTHREAD_COND_INITIALIZER,
		.wants_listener = true,
	};

	if (stop_fd < 0 || signal_fd < 0 ||
	    fcntl(fuse_session_fd(session), F_SETFL, O_NONBLOCK) < 0)
		return error_errno(err, "cannot wait for requests");
	lock_acquire(&loop.lock);
	bool started = start_thread(&loop);
	lock_release(&loop.lock);
	if (!started)
		return error_set(err, EAGAIN, "cannot start a thread");
	wait_for_stop(stop_fd, signal_fd);
	*is_stopping = true;

	lock_acquire(&loop.lock);
	stop(&loop, 0);
	while (loop.threads)
		pthread_cond_wait(&loop.thread_ended, &loop.lock);
	lock_release(&loop.lock);
	if (loop.failure)
		return error_set(err, loop.failure, "lost the kernel's connection: %s",
				 strerror(loop.failure));
	return 0;
}
