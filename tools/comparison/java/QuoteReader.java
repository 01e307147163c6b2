import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.Ringcast;
import io.ringcast.jms.RingcastConnectionFactory;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Locale;

/**
 * Receives by multicast what one publisher of {@code ringcast perf} sends: {@code URL PATTERN}.
 *
 * <p>It prints a line of JSON once it has subscribed, and its results when the feed has stopped.
 * Only messages that it received after the feed's warm-up count.
 */
public final class QuoteReader {
    private static final long FIRST_WAIT_MS = 30_000;
    private static final long QUIET_MS = 2_000;
    private static final int MESSAGES_PER_CLOCK_READ = 4096;

    private final long run;
    private long next = 1;
    private long received;
    private long outOfSequence;

    private QuoteReader(final long run) {
        this.run = run;
    }

    public static void main(final String[] arguments) throws JMSException {
        final RingcastConnectionFactory factory = new RingcastConnectionFactory(arguments[0]);
        factory.setMulticastMode(MulticastMode.REQUIRE);
        try (Connection connection = factory.createConnection()) {
            final Session session = connection.createSession(Ringcast.NO_ACKNOWLEDGE);
            final MessageConsumer quotes = session.createConsumer(session.createTopic(arguments[1]));
            connection.start();
            System.out.println("{}");
            read(quotes);
        }
    }

    private static void read(final MessageConsumer quotes) throws JMSException {
        // A body starts with its number xor the run's, and the first is number 0.
        final long run = Long.reverseBytes(((BytesMessage) quotes.receive(FIRST_WAIT_MS)).readLong());
        final QuoteReader reader = new QuoteReader(run);
        long startCpuNs = 0;
        long startNs = 0;
        long lastNs = 0;
        long atStart = 0;
        long atLast = 0;
        while (reader.readSome(quotes)) {
            lastNs = System.nanoTime();
            atLast = reader.received;
            if (atStart == 0 && atLast > 0) {
                startCpuNs = JmsLoad.cpuNs();
                startNs = lastNs;
                atStart = atLast;
            }
        }
        final double spanNs = Math.max(1, lastNs - startNs);
        System.out.printf(
            Locale.ROOT,
            "{\"received\": %d, \"next\": %d, \"out_of_sequence\": %d, "
                + "\"deliveries_per_sec\": %f, \"cpu_percent\": %f}%n",
            reader.received,
            reader.next,
            reader.outOfSequence,
            (atLast - atStart) * 1e9 / spanNs,
            100 * (JmsLoad.cpuNs() - startCpuNs) / spanNs);
    }

    /** Returns false once the feed has stopped. */
    private boolean readSome(final MessageConsumer quotes) throws JMSException {
        for (int count = 0; count < MESSAGES_PER_CLOCK_READ; count++) {
            final BytesMessage quote = (BytesMessage) quotes.receive(QUIET_MS);
            if (quote == null) {
                return false;
            }
            final long number = Long.reverseBytes(quote.readLong()) ^ run;
            // 1 after the warm-up. A branch first taken then would discard the compiled code.
            final long timed = Long.signum(quote.readLong()) & 1;
            received += timed;
            outOfSequence += timed * Math.abs(number - next);
            next = number + 1;
        }
        return true;
    }
}
