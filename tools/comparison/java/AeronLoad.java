import io.aeron.Aeron;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.driver.MediaDriver;
import io.aeron.driver.ThreadingMode;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.FragmentHandler;
import io.aeron.logbuffer.Header;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import org.agrona.DirectBuffer;
import org.agrona.MutableDirectBuffer;
import org.agrona.concurrent.AgentInvoker;

/**
 * One end of an Aeron stream at full rate: {@code publish|subscribe CHANNEL BYTES WARMUP SECONDS}.
 *
 * <p>Each end has one CPU, so one thread runs both the application and its media driver. The driver
 * takes its settings from the usual {@code aeron.*} properties. The results are a line of JSON.
 */
public final class AeronLoad {
    private static final int STREAM = 1;
    /** Messages to write between turns of the driver: enough to fill the largest datagram. */
    private static final int BATCH = 1024;
    private static final int DRIVER_CALLS_PER_TURN = 64;
    private static final long PATIENCE_NS = 20_000_000_000L;

    // A body starts with its sequence number and its phase.
    private static final int SEQUENCE_OFFSET = 0;
    private static final int PHASE_OFFSET = 8;
    private static final int WARMING_UP = 0;
    private static final int TIMED = 1;
    private static final int LAST = 2;

    private final AgentInvoker driver;
    private final Aeron aeron;

    private AeronLoad(final AgentInvoker driver, final Aeron aeron) {
        this.driver = driver;
        this.aeron = aeron;
    }

    public static void main(final String[] arguments) {
        final String channel = arguments[1];
        final int bytes = Integer.parseInt(arguments[2]);
        final long warmupNs = (long) (Double.parseDouble(arguments[3]) * 1e9);
        final long durationNs = (long) (Double.parseDouble(arguments[4]) * 1e9);
        final MediaDriver.Context settings = new MediaDriver.Context()
            .threadingMode(ThreadingMode.INVOKER)
            .dirDeleteOnStart(true)
            .dirDeleteOnShutdown(true);
        try (MediaDriver driver = MediaDriver.launch(settings);
            Aeron aeron = Aeron.connect(new Aeron.Context()
                .aeronDirectoryName(driver.aeronDirectoryName())
                .useConductorAgentInvoker(true)
                .driverAgentInvoker(driver.sharedAgentInvoker()))) {
            final AeronLoad load = new AeronLoad(driver.sharedAgentInvoker(), aeron);
            if (arguments[0].equals("publish")) {
                load.publish(channel, bytes, warmupNs, durationNs);
            } else {
                load.subscribe(channel, warmupNs + durationNs);
            }
        }
    }

    private void publish(
        final String channel, final int bytes, final long warmupNs, final long durationNs) {
        final ExclusivePublication publication = aeron.addExclusivePublication(channel, STREAM);
        runUntil(publication::isConnected, PATIENCE_NS, "no subscriber came");
        final Writer writer = new Writer(publication, bytes);
        final Stopwatch stopwatch = new Stopwatch();
        writeFor(writer, warmupNs, WARMING_UP);
        stopwatch.restart();
        writeFor(writer, durationNs, TIMED);
        runUntil(() -> writer.write(1, LAST), PATIENCE_NS, "the last message found no room");
        System.out.printf(
            Locale.ROOT,
            "{\"sent\": %d, \"cpu_percent\": %.1f}%n",
            writer.sequence,
            stopwatch.cpuPercent());
        // The subscriber may still need repairs, so the driver runs until this process is ended.
        runUntil(() -> false, PATIENCE_NS, "the subscriber did not finish");
    }

    private void writeFor(final Writer writer, final long lengthNs, final int phase) {
        final long startNs = System.nanoTime();
        while (System.nanoTime() - startNs < lengthNs) {
            writer.write(BATCH, phase);
            turn();
        }
    }

    private void subscribe(final String channel, final long lengthNs) {
        final Subscription subscription = aeron.addSubscription(channel, STREAM);
        runUntil(subscription::isConnected, PATIENCE_NS, "no publisher came");
        final Image image = subscription.imageAtIndex(0);
        final Reader reader = new Reader();
        final BooleanSupplier readAll = () -> {
            image.poll(reader, Integer.MAX_VALUE);
            return reader.phase == LAST;
        };
        runUntil(readAll, lengthNs + PATIENCE_NS, "the stream did not end");
        System.out.printf(
            Locale.ROOT,
            "{\"received\": %d, \"out_of_sequence\": %d, \"msgs_per_sec\": %.1f,"
                + " \"cpu_percent\": %.1f}%n",
            reader.received,
            reader.outOfSequence,
            (reader.received - reader.untimed) * 1e9 / reader.stopwatch.elapsedNs(),
            reader.stopwatch.cpuPercent());
    }

    private void runUntil(final BooleanSupplier isDone, final long limitNs, final String failure) {
        final long startNs = System.nanoTime();
        while (!isDone.getAsBoolean()) {
            turn();
            if (System.nanoTime() - startNs > limitNs) {
                throw new IllegalStateException(failure);
            }
        }
    }

    private void turn() {
        // The driver sends a datagram or two in each call, so let it run until it has caught up.
        for (int calls = 0; calls < DRIVER_CALLS_PER_TURN && driver.invoke() > 0; calls++) {
            Thread.onSpinWait();
        }
        aeron.conductorAgentInvoker().invoke();
    }

    /** Time passed, and this thread's use of the CPU in it. */
    private static final class Stopwatch {
        private final ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        private long startNs;
        private long cpuStartNs;

        void restart() {
            cpuStartNs = threads.getCurrentThreadCpuTime();
            startNs = System.nanoTime();
        }

        long elapsedNs() {
            return System.nanoTime() - startNs;
        }

        double cpuPercent() {
            return 100.0 * (threads.getCurrentThreadCpuTime() - cpuStartNs) / elapsedNs();
        }
    }

    /** Writes straight into the publication's log. */
    private static final class Writer {
        private final ExclusivePublication publication;
        private final BufferClaim claim = new BufferClaim();
        private final byte[] body;
        private long sequence;

        Writer(final ExclusivePublication publication, final int bytes) {
            this.publication = publication;
            this.body = new byte[bytes];
        }

        /** False if flow control stopped it early. */
        boolean write(final int messages, final int phase) {
            for (int written = 0; written < messages; written++) {
                final long position = publication.tryClaim(body.length, claim);
                if (position == Publication.BACK_PRESSURED || position == Publication.ADMIN_ACTION) {
                    return false;
                } else if (position < 0) {
                    throw new IllegalStateException(Publication.errorString(position));
                }
                final MutableDirectBuffer buffer = claim.buffer();
                buffer.putBytes(claim.offset(), body);
                buffer.putLong(claim.offset() + SEQUENCE_OFFSET, sequence++);
                buffer.putInt(claim.offset() + PHASE_OFFSET, phase);
                claim.commit();
            }
            return true;
        }
    }

    /** Counts messages and checks their order. */
    private static final class Reader implements FragmentHandler {
        private final Stopwatch stopwatch = new Stopwatch();
        private long received;
        private long outOfSequence;
        private long untimed;
        private int phase = WARMING_UP;

        @Override
        public void onFragment(
            final DirectBuffer buffer, final int offset, final int length, final Header header) {
            final int newPhase = buffer.getInt(offset + PHASE_OFFSET);
            if (phase == WARMING_UP && newPhase != WARMING_UP) {
                untimed = received;
                stopwatch.restart();
            }
            phase = newPhase;
            if (buffer.getLong(offset + SEQUENCE_OFFSET) != received++) {
                outOfSequence++;
            }
        }
    }
}
