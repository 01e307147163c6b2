import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.locks.LockSupport;

/**
 * Sends messages by JMS, and receives them on a second connection: {@code FACTORY_CLASS URL
 * queue|topic NAME BYTES UNCONFIRMED IN_FLIGHT WARMUP SECONDS IS_PERSISTENT RATE}.
 *
 * <p>It knows no provider. It bounds and counts as {@code ringcast perf} does, and prints a line of
 * the same JSON. With a rate other than 0, it times each message from when it was due.
 */
public final class JmsLoad implements MessageListener, CompletionListener {
    private static final long UNTIMED = Long.MIN_VALUE;

    private final ByteBuffer body;
    private final boolean waitsOnEach;
    private final Window unconfirmed;
    private final Window inFlight;
    private final int rate;

    // The consumer's thread writes these, and the main one reads them once all has arrived.
    private final long[] latenciesNs;
    private int timed;
    private long outOfSequence;

    private JmsLoad(final String[] arguments) {
        body = ByteBuffer.allocate(Integer.parseInt(arguments[4]));
        waitsOnEach = Integer.parseInt(arguments[5]) == 1;
        unconfirmed = new Window(Integer.parseInt(arguments[5]), "confirmation");
        inFlight = new Window(Integer.parseInt(arguments[6]), "delivery");
        rate = Integer.parseInt(arguments[10]);
        latenciesNs = new long[(int) (rate * Double.parseDouble(arguments[8])) + 1];
    }

    public static void main(final String[] arguments) throws Exception {
        final ConnectionFactory factory = Class.forName(arguments[0])
            .asSubclass(ConnectionFactory.class)
            .getConstructor(String.class)
            .newInstance(arguments[1]);
        final long warmupNs = (long) (Double.parseDouble(arguments[7]) * 1e9);
        final long durationNs = (long) (Double.parseDouble(arguments[8]) * 1e9);
        final boolean isPersistent = Boolean.parseBoolean(arguments[9]);
        final JmsLoad load = new JmsLoad(arguments);
        try (Connection receiving = factory.createConnection();
            Connection sending = factory.createConnection()) {
            final Session reader = receiving.createSession(Session.DUPS_OK_ACKNOWLEDGE);
            final Destination destination = arguments[2].equals("queue")
                ? reader.createQueue(arguments[3])
                : reader.createTopic(arguments[3]);
            reader.createConsumer(destination).setMessageListener(load);
            receiving.start();
            final Session session = sending.createSession(Session.AUTO_ACKNOWLEDGE);
            final MessageProducer producer = session.createProducer(destination);
            producer.setDeliveryMode(
                isPersistent ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);

            load.sendFor(warmupNs, false, session, producer);
            final long untimed = load.inFlight.begun;
            final long startNs = System.nanoTime();
            final long startCpuNs = cpuNs();
            load.sendFor(durationNs, true, session, producer);
            final double spanNs = Math.max(durationNs, System.nanoTime() - startNs);
            load.report(untimed, spanNs, cpuNs() - startCpuNs);
        }
    }

    /** Returns once all that it sent has arrived. */
    private void sendFor(
        final long durationNs,
        final boolean isTimed,
        final Session session,
        final MessageProducer producer) throws JMSException {
        final long startNs = System.nanoTime();
        for (long count = 0; ; count++) {
            final long dueNs =
                rate == 0 ? System.nanoTime() : startNs + count * 1_000_000_000 / rate;
            if (dueNs - startNs >= durationNs) {
                break;
            }
            while (rate > 0 && dueNs - System.nanoTime() > 0) {
                LockSupport.parkNanos(dueNs - System.nanoTime());
            }
            body.putLong(0, inFlight.begin()).putLong(8, isTimed ? dueNs : UNTIMED);
            final BytesMessage message = session.createBytesMessage();
            message.writeBytes(body.array());
            if (waitsOnEach) {
                producer.send(message);
            } else {
                unconfirmed.begin();
                producer.send(message, this);
            }
        }
        inFlight.awaitAll();
        unconfirmed.awaitAll();
    }

    @Override
    public void onMessage(final Message message) {
        try {
            final BytesMessage bytes = (BytesMessage) message;
            if (bytes.readLong() != inFlight.ended) {
                outOfSequence++;
            }
            final long dueNs = rate == 0 ? UNTIMED : bytes.readLong();
            if (dueNs != UNTIMED && timed < latenciesNs.length) {
                latenciesNs[timed++] = System.nanoTime() - dueNs;
            }
        } catch (final JMSException error) {
            onException(message, error);
        }
        inFlight.end();
    }

    @Override
    public void onCompletion(final Message message) {
        unconfirmed.end();
    }

    @Override
    public void onException(final Message message, final Exception error) {
        System.err.println("a message failed: " + error);
        Runtime.getRuntime().halt(1);
    }

    private void report(final long untimed, final double spanNs, final long cpuNs) {
        final long sent = inFlight.begun;
        final long received = inFlight.ended;
        Arrays.sort(latenciesNs, 0, timed);
        final String latency = timed == 0 ? "null" : String.format(
            Locale.ROOT,
            "{\"p50\": %f, \"p99\": %f, \"p999\": %f, \"max\": %f}",
            latencyUs(0.5), latencyUs(0.99), latencyUs(0.999), latencyUs(1));
        System.out.printf(
            Locale.ROOT,
            "{\"sent\": %d, \"received\": %d, \"lost\": %d, \"duplicated\": %d, \"reordered\": %d, "
                + "\"deliveries_per_sec\": %f, \"cpu_percent\": %f, \"latency_us\": %s}%n",
            sent,
            received,
            Math.max(0, sent - received),
            Math.max(0, received - sent),
            outOfSequence,
            (received - untimed) * 1e9 / spanNs,
            100 * cpuNs / spanNs,
            latency);
    }

    private double latencyUs(final double quantile) {
        return latenciesNs[(int) Math.ceil(quantile * timed) - 1] / 1e3;
    }

    static long cpuNs() {
        return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
    }

    /**
     * Bounds what the sender has begun and another thread has yet to end. A full one wakes the
     * sender when a quarter is free: on one CPU, waking it for each would measure the scheduler.
     */
    private static final class Window {
        private static final long PATIENCE_S = 20;

        private final Thread sender = Thread.currentThread();
        private final int size;
        private final String awaited;
        private long begun;
        private volatile long ended;
        private volatile long wakeAt;

        Window(final int size, final String awaited) {
            this.size = size;
            this.awaited = awaited;
        }

        /** Returns how many were begun before. */
        long begin() {
            if (begun - ended >= size) {
                await(begun - size + Math.max(1, size / 4));
            }
            return begun++;
        }

        void awaitAll() {
            await(begun);
        }

        private void await(final long count) {
            final long deadlineNs = System.nanoTime() + PATIENCE_S * 1_000_000_000;
            wakeAt = count;
            while (ended < count) {
                if (System.nanoTime() - deadlineNs >= 0) {
                    throw new IllegalStateException(
                        "a " + awaited + " is " + PATIENCE_S + " s overdue");
                }
                LockSupport.parkNanos(deadlineNs - System.nanoTime());
            }
        }

        /** JMS makes one call at a time to each listener. */
        void end() {
            if (++ended == wakeAt) {
                LockSupport.unpark(sender);
            }
        }
    }
}
