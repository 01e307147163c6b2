import java.io.File;
import java.util.concurrent.CountDownLatch;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.io.aio.AIOSequentialFileFactory;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.embedded.EmbeddedActiveMQ;

/**
 * Artemis with one durable queue: {@code URL QUEUE DIRECTORY JOURNAL_TYPE BUFFER_TIMEOUT_NS SYNCS}.
 */
public final class ArtemisBroker {
    /** The journal's files are all written ahead, and then reused. */
    private static final int JOURNAL_FILES = 10;

    private ArtemisBroker() {}

    public static void main(final String[] arguments) throws Exception {
        final JournalType journal = JournalType.valueOf(arguments[3]);
        final int bufferTimeoutNs = Integer.parseInt(arguments[4]);
        final boolean syncs = Boolean.parseBoolean(arguments[5]);
        // Artemis would fall back to another journal, and be measured under the wrong name.
        if (journal == JournalType.ASYNCIO && !AIOSequentialFileFactory.isSupported()) {
            throw new IllegalStateException("the ASYNCIO journal needs libaio.so.1; install it");
        }
        final Configuration settings = new ConfigurationImpl()
            .addAcceptorConfiguration("clients", arguments[0])
            .addQueueConfiguration(
                QueueConfiguration.of(arguments[1]).setRoutingType(RoutingType.ANYCAST))
            .setSecurityEnabled(false)
            .setJMXManagementEnabled(false)
            .setMaxDiskUsage(-1)
            .setJournalType(journal)
            .setJournalMinFiles(JOURNAL_FILES)
            .setJournalPoolFiles(2 * JOURNAL_FILES)
            .setJournalCompactMinFiles(2 * JOURNAL_FILES)
            .setJournalBufferTimeout_AIO(bufferTimeoutNs)
            .setJournalBufferTimeout_NIO(bufferTimeoutNs)
            .setJournalDatasync(syncs)
            .setJournalSyncTransactional(syncs)
            .setJournalSyncNonTransactional(syncs);
        settings.setBrokerInstance(new File(arguments[2]));
        new EmbeddedActiveMQ().setConfiguration(settings).start();
        new CountDownLatch(1).await();
    }
}
